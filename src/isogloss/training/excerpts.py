"""Short excerpts of training data, from which calibration learns how little they tell."""

from dataclasses import replace

import numpy as np

from isogloss.clips.clip import Clip
from isogloss.core.utterance import Stream, Utterance

_SHORTEST, _LONGEST = 1.0, 8.0  # seconds
_FEWEST_TOKENS_SECONDS = 0.1


def excerpt_of(clip: Clip, seed: int) -> Clip | None:
    """A random short part of an extracted clip, or None if it is too short to have one.

    It goes through the front end on its own. Frames cut from a longer window have seen their
    context, and would make short recordings look easier than they are.
    """
    random = np.random.default_rng([seed, int(clip.digest[:8], 16), int(clip.utterance.start)])
    utterance = _span_of_audio(clip, random) if clip.spans else _share_of_tokens(clip, random)
    return replace(clip, utterance=utterance, excerpt=True) if utterance else None


def _span_of_audio(clip: Clip, random: np.random.Generator) -> Utterance | None:
    first, last = random.choice(clip.spans)
    longest = min(_LONGEST, 0.75 * (last - first))
    if longest <= _SHORTEST:
        return None
    length = _SHORTEST * (longest / _SHORTEST) ** random.random()
    start = round(float(clip.utterance.start + random.uniform(first, last - length)), 2)
    return clip.utterance._replace(start=start, end=round(start + float(length), 2))


def _share_of_tokens(clip: Clip, random: np.random.Generator) -> Utterance:
    """The utterance with the same share of each stream, down to a single token."""
    longest = min(_LONGEST, 0.75 * clip.speech_seconds)
    share = np.exp(random.uniform(*np.log([_FEWEST_TOKENS_SECONDS, longest]))) / clip.speech_seconds
    start, streams = random.uniform(0, 1 - share), []
    for stream in clip.utterance.streams:
        tokens = stream.text.split()
        first, count = int(start * len(tokens)), max(1, round(share * len(tokens)))
        streams.append(Stream(stream.name, " ".join(tokens[first : first + count])))
    return clip.utterance._replace(streams=tuple(streams))
