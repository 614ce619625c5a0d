"""Which clips are copies of which, whatever their names, codecs and levels."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, chain

import numpy as np

from isogloss.clips.clip import Clip
from isogloss.frontends.fingerprint import Fingerprinter, landmarks_of, whole_fingerprint
from isogloss.frontends.sources import Sources
from isogloss.runtime.cache import Cache
from isogloss.runtime.run import Run
from isogloss.stats.copies import CopyFinder, Fingerprint, Landmarks, most_landmarks

FINGERPRINTS = Sources((Fingerprinter(),))
(_IDENTITY,) = FINGERPRINTS.distinct_front_ends
_LEAST_COPIED_TEXT = 60  # characters; two people may well say the same short thing
_SHARD = 256  # clips


def with_fingerprints(sources: Sources) -> Sources:
    """The sources to extract with, so that one reading of any audio serves this module too."""
    if not sources.audio:
        return sources
    return replace(sources, front_ends=sources.front_ends + FINGERPRINTS.front_ends)


def landmarks(clips: Sequence[Clip], run: Run) -> Landmarks:
    """What is kept of these clips to know their copies by."""
    work = partial(_landmarks, run.cache, most_landmarks(len(clips)))
    return Landmarks.of(list(chain.from_iterable(run.workers.map(work, batched(clips, _SHARD)))))


def originals(known: Landmarks, clips: Sequence[Clip], run: Run) -> list[list[int]]:
    """For each clip, the positions of the known recordings that share most of its sound."""
    work, shards = partial(_originals, CopyFinder(known), run.cache), list(batched(clips, _SHARD))
    return list(chain.from_iterable(run.workers.stage("Looking for copies", work, shards)))


def copied_pairs(clips: Sequence[Clip], run: Run) -> list[tuple[int, int]]:
    """Pairs (i < j) of copies. Two sides or spans of one file are not, though they may overlap."""
    found = originals(landmarks(clips, run), clips, run)
    pairs = (
        (i, j) for i, own in enumerate(found) for j in own if clips[i].digest != clips[j].digest
    )
    return sorted({(min(pair), max(pair)) for pair in pairs})


def _landmarks(cache: Cache, most: int, clips: list[Clip]) -> list[Fingerprint]:
    return [
        _of_tokens(clip) or landmarks_of(clip.features[_IDENTITY].read(cache)).thinned(most)
        for clip in clips
    ]


def _originals(finder: CopyFinder, cache: Cache, clips: list[Clip]) -> list[list[int]]:
    found = (_of_tokens(c) or whole_fingerprint(c.features[_IDENTITY].read(cache)) for c in clips)
    return [finder.originals(fingerprint) for fingerprint in found]


def _of_tokens(clip: Clip) -> Fingerprint | None:
    """For a clip without audio, a checksum of its tokens, which only the same tokens match."""
    if _IDENTITY in clip.features:
        return None
    texts = (stream.text for stream in sorted(clip.utterance.streams))
    text = "\n".join(texts).encode(errors="surrogatepass")
    checksum = hashlib.sha256(text).digest() if len(text) >= _LEAST_COPIED_TEXT else b""
    words = np.frombuffer(checksum, "<u4")
    return Fingerprint(2 * np.arange(len(words), dtype=np.int32), words)
