"""Which of a recording's voices is the main one, and which others count."""

from collections.abc import Mapping

# A voice with less is more likely a laugh, a shout or a moved microphone than another person.
_LEAST_SECONDS, _LEAST_SHARE, _ENOUGH_SECONDS = 1.5, 0.04, 20.0


def rank_voices(seconds: Mapping[int, float]) -> list[int]:
    """The main voice, then the others that say enough, given each one's seconds of speech."""
    ranked = sorted(seconds, key=lambda voice: (-round(seconds[voice], 2), voice))
    least = min(_ENOUGH_SECONDS, max(_LEAST_SECONDS, _LEAST_SHARE * sum(seconds.values())))
    return ranked[:1] + [voice for voice in ranked[1:] if seconds[voice] >= least]
