"""Which recordings are copies of which, whatever their names, codecs and levels."""

import hashlib
from collections.abc import Sequence
from functools import partial
from itertools import chain

import numpy as np

from isogloss.frontends.base import FrontEnd
from isogloss.frontends.batches import batches
from isogloss.frontends.extraction import Extracted
from isogloss.frontends.fingerprint import Fingerprinter, landmarks_of, whole_fingerprint
from isogloss.frontends.given import Needs
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.stats.copies import CopyFinder, Fingerprint, Landmarks, most_landmarks

_LEAST_COPIED_TEXT = 60  # characters; two people may well say the same short thing
_SHARD = 256  # recordings
_FINGERPRINTER = Fingerprinter()


def with_fingerprinter(front_ends: Sequence[FrontEnd]) -> list[FrontEnd]:
    """The front ends to extract with, so that one reading of the audio serves this module too."""
    return [*front_ends, _FINGERPRINTER] if Needs.of(front_ends).audio else list(front_ends)


def landmarks(recordings: Sequence[Extracted], cache: Cache, workers: Workers) -> Landmarks:
    """What is kept of these recordings to know their copies by."""
    work = partial(_landmarks, cache, most_landmarks(len(recordings)))
    return Landmarks.of(list(chain.from_iterable(workers.map(work, batches(recordings, _SHARD)))))


def originals(
    known: Landmarks, recordings: Sequence[Extracted], cache: Cache, workers: Workers
) -> list[list[int]]:
    """For each recording, the positions of the known ones that it shares most of its sound with."""
    work, shards = partial(_originals, CopyFinder(known), cache), list(batches(recordings, _SHARD))
    return list(chain.from_iterable(workers.stage("Looking for copies", work, shards)))


def copied_pairs(
    recordings: Sequence[Extracted], cache: Cache, workers: Workers
) -> list[tuple[int, int]]:
    """Pairs (i < j) of copies. Two sides or spans of one file are not, though they may overlap."""
    files = [recording.clip.fingerprint.digest for recording in recordings]
    found = originals(landmarks(recordings, cache, workers), recordings, cache, workers)
    pairs = ((i, j) for i, own in enumerate(found) for j in own if files[i] != files[j])
    return sorted({(min(pair), max(pair)) for pair in pairs})


def _landmarks(cache: Cache, most: int, recordings: list[Extracted]) -> list[Fingerprint]:
    return [
        landmarks_of(entry.read(cache)).thinned(most)
        if (entry := recording.entries.get(_FINGERPRINTER.identity))
        else _of_tokens(recording)
        for recording in recordings
    ]


def _originals(finder: CopyFinder, cache: Cache, recordings: list[Extracted]) -> list[list[int]]:
    return [
        finder.originals(
            whole_fingerprint(entry.read(cache))
            if (entry := recording.entries.get(_FINGERPRINTER.identity))
            else _of_tokens(recording)
        )
        for recording in recordings
    ]


def _of_tokens(recording: Extracted) -> Fingerprint:
    """Without audio, a checksum of the tokens stands in, so only the same tokens are a copy."""
    streams = sorted(recording.clip.utterance.streams)
    text = "\n".join(stream.text for stream in streams).encode(errors="surrogatepass")
    checksum = hashlib.sha256(text).digest() if len(text) >= _LEAST_COPIED_TEXT else b""
    words = np.frombuffer(checksum, "<u4")
    return Fingerprint(2 * np.arange(len(words), dtype=np.int32), words)
