"""Short excerpts of training data, from which calibration learns how little they tell."""

import numpy as np

from isogloss.core.stream import Stream
from isogloss.frontends.extraction import Clip, Extracted

_MAX_EXCERPTS = 1000
_EXCERPT_SECONDS = (1.0, 8.0)
_FEWEST_TOKENS_SECONDS = 0.1


def excerpts_of_audio(recordings: list[Extracted], seed: int) -> list[Clip]:
    """A short span of each of a bounded number of recordings.

    These go through the front end on their own. Frames cut from a longer window have heard
    their context, and would make short recordings look easier than they are.
    """
    excerpts = []
    for recording in recordings[:_MAX_EXCERPTS]:
        clip = recording.clip
        random = np.random.default_rng([seed, int(clip.content[0][:8], 16), int(clip.content[1])])
        first, last = random.choice(recording.spans)
        shortest, longest = _EXCERPT_SECONDS[0], min(_EXCERPT_SECONDS[1], 0.75 * (last - first))
        if longest > shortest:
            length = shortest * (longest / shortest) ** random.random()
            start = round(float(clip.utterance.start + random.uniform(first, last - length)), 2)
            span = clip.utterance._replace(start=start, end=round(start + float(length), 2))
            excerpts.append(clip._replace(utterance=span))
    return excerpts


def excerpts_of_tokens(recordings: list[Extracted], seed: int) -> list[Clip]:
    """The same share of each stream, down to a single token."""
    random, excerpts = np.random.default_rng(seed), []
    for recording in recordings[:_MAX_EXCERPTS]:
        clip, whole = recording.clip, recording.speech_seconds
        longest = min(_EXCERPT_SECONDS[1], 0.75 * whole)
        share = np.exp(random.uniform(*np.log([_FEWEST_TOKENS_SECONDS, longest]))) / whole
        start, streams = random.uniform(0, 1 - share), []
        for stream in clip.utterance.streams:
            tokens = stream.text.split()
            first, count = int(start * len(tokens)), max(1, round(share * len(tokens)))
            streams.append(Stream(stream.name, " ".join(tokens[first : first + count])))
        excerpts.append(clip._replace(utterance=clip.utterance._replace(streams=tuple(streams))))
    return excerpts
