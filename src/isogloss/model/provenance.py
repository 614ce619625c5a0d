"""Remembers who and what a model was trained on, as hashes, in order to refuse unfair tests."""

import hashlib
import hmac
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Self

import numpy as np

from isogloss.clips.clip import Clip
from isogloss.clips.clip_set import ClipSet
from isogloss.clips.copies import originals
from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError, listing
from isogloss.corpus.corpus import speaker_of
from isogloss.runtime.run import Run
from isogloss.stats.copies import Landmarks

_MOST_COPIES = 0.01  # of a test
_KEY_TAG = 0  # in place of a speaker's hash: what a key makes of it tells that key from others
_NO_FINGERPRINTS = (
    "This model has no fingerprints of its training recordings, so re-encoded copies cannot be "
    "ruled out. Train it again, or give `isogloss audit` both corpora."
)
_WITHHELD = (
    "This model does not record who or what it was trained on, so that cannot be checked. Be sure "
    "that these speakers were not in its training."
)
_USE_OTHERS = (
    "so they cannot test it. Use other speakers' recordings, or `isogloss compare`, which holds "
    "speakers out in turn."
)


@dataclass(frozen=True)
class Provenance:
    """The files and the speakers that a model was trained on.

    Ids are often names, so their hashes are keyed with a secret that the model does not hold.
    """

    salt: Array = field(default_factory=lambda: np.zeros(0, np.uint8))
    speakers: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    files: Array = field(default_factory=lambda: np.zeros(0, np.uint64))  # (clips,)
    # (clips, 3): start, end (-1 for the file's) and channel (-1 for all). A recording without a
    # speaker id claims its whole file, since the same person may speak anywhere in it.
    spans: Array = field(default_factory=lambda: np.zeros((0, 3), np.float64))
    # A tag for each secret that keyed some of `speakers`. Without any, they are only salted.
    keys: Array = field(default_factory=lambda: np.zeros(0, np.uint64))
    # The `Landmarks` of the last clips: all of them, unless training was before format 3.
    landmark_starts: Array = field(default_factory=lambda: np.zeros(1, np.int64))
    landmark_times: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    landmark_words: Array = field(default_factory=lambda: np.zeros(0, np.uint32))
    # Not empty if training also had files and speakers of which there is no record.
    withheld: Array = field(default_factory=lambda: np.zeros(0, np.uint8))

    def __post_init__(self) -> None:
        """The search for copies checks no bounds, and a model file may hold anything."""
        starts, times, words = self._landmarks
        lists = (self.salt, self.speakers, self.files, self.keys, self.withheld, *self._landmarks)
        if (
            any(array.ndim != 1 or array.dtype.kind == "f" for array in lists)
            or self.spans.shape != (len(self.files), 3)
            or not 1 <= len(starts) <= len(self.files) + 1
            or not starts[0] == 0 <= np.diff(starts.astype(np.int64)).min(initial=0)
            or not starts[-1] == len(times) == len(words)
            or [array.dtype.name for array in self._landmarks] != ["int64", "int32", "uint32"]
        ):
            raise ValueError("its record of the training data does not fit together")

    @classmethod
    def unknown(cls) -> Self:
        """The record of a bundle, or of someone else's classifier: it tells of nobody."""
        return cls(withheld=np.ones(1, np.uint8))

    def plus(self, clips: Sequence[Clip], landmarks: Landmarks | None, secret: bytes) -> Self:
        """This record with more clips, their `landmarks` and their speakers added."""
        if not len(self.salt):
            # From the audio, so that training is repeatable and yet two corpora's hashes differ.
            salt = hashlib.sha256("".join(clip.digest for clip in clips).encode()).digest()[:16]
            return replace(self, salt=np.frombuffer(salt, np.uint8)).plus(clips, landmarks, secret)
        names = [self._salted(speaker_of(c.utterance)) for c in clips if c.utterance.speaker]
        earlier, keys = self.speakers, self.keys
        if not len(keys):
            names, earlier = names + earlier.tolist(), earlier[:0]
        if names:
            keys = np.union1d(keys, self._keyed([_KEY_TAG], secret))
        files = np.array([self._salted(clip.digest) for clip in clips], np.uint64)
        starts, times, words = self._landmarks.plus(landmarks or Landmarks.of([]))
        return replace(
            self,
            speakers=np.union1d(earlier, self._keyed(names, secret)),
            files=np.concatenate([self.files, files]),
            spans=np.concatenate([self.spans, [_claim(clip) for clip in clips]]),
            keys=keys,
            landmark_starts=starts,
            landmark_times=times,
            landmark_words=words,
        )

    def refuse_overlap(
        self, clips: Sequence[Clip], speakers_differ: bool, secret: bytes | None
    ) -> list[str]:
        """Raise CorpusError for a file or a speaker of training. Return what went unchecked."""
        trained_on = list(map(_named, self._same_files(clips)))
        if trained_on:
            raise CorpusError(
                f"The model was trained on {len(trained_on)} of these recordings, {_USE_OTHERS}"
                + listing(trained_on, 5)
            )
        unchecked = [] if speakers_differ else self._refuse_speakers(clips, secret)
        return [_WITHHELD] if len(self.withheld) else unchecked

    def _refuse_speakers(self, clips: Sequence[Clip], secret: bytes | None) -> list[str]:
        if not len(self.speakers):
            return ["Training had no speaker ids, so shared speakers cannot be ruled out."]
        if shared := sorted(self._known_ids(clips, secret).values()):
            raise CorpusError(
                f"{len(shared)} speaker ids were also in training, and a known voice flatters a "
                "model. Remove those speakers. If they are different people whose ids merely "
                "coincide, pass --speakers-differ (speakers_differ=True in Python)."
                + listing(shared, 5)
            )
        if self.needs_other_secret(secret):
            return [
                "The model was trained or adapted under another account, and only that can check "
                "its speaker ids. Here only the recordings are checked: be sure that the speakers "
                "differ."
            ]
        return []

    def without_copies(self, tests: ClipSet) -> tuple[ClipSet, list[str]]:
        """The clips less any copies of training recordings, and notes on what went unchecked.

        Published corpora have a stray copy or two. More raise CorpusError, since they suggest that
        the same people stand on both sides under other ids.
        """
        clips, copied = tests.clips, self._copies(tests.clips, tests.run)
        if len(copied) > _MOST_COPIES * len(clips):
            raise CorpusError(
                f"The model was trained on {len(copied)} of these recordings under other names or "
                f"in another format, {_USE_OTHERS}{listing((_named(clips[i]) for i in copied), 5)}"
            )
        kept = tests.without(dict.fromkeys(copied, "a copy of a training recording"))
        return kept, [_NO_FINGERPRINTS] if self._unmarked else []

    def speakers_among(self, clips: Sequence[Clip], secret: bytes | None, run: Run) -> set[str]:
        """The fingerprinted clips' speakers who are in this record by an id, a file or a copy."""
        known = self._same_files(clips) + [clips[i] for i in self._copies(clips, run)]
        return {speaker_of(x.utterance) for x in known} | self._known_ids(clips, secret).keys()

    def needs_other_secret(self, secret: bytes | None) -> bool:
        """Whether some of its speaker ids cannot be checked with this one."""
        return bool((self.keys != self._keyed([_KEY_TAG], secret or b"")).any())

    def _same_files(self, clips: Sequence[Clip]) -> list[Clip]:
        spans = defaultdict(list)
        for file, span in zip(self.files.tolist(), self.spans.tolist(), strict=True):
            spans[file].append(span)
        return [
            clip
            for clip in clips
            if any(_overlap(_claim(clip), s) for s in spans[self._salted(clip.digest)])
        ]

    def _known_ids(self, clips: Sequence[Clip], secret: bytes | None) -> dict[str, str]:
        """The clips' speaker ids that are in this record, as they are spelt, by `speaker_of`."""
        ids = {speaker_of(u): u.speaker for clip in clips if (u := clip.utterance).speaker}
        hashes = np.array([self._salted(name) for name in ids], np.uint64)
        if len(self.keys):
            hashes = self._keyed(hashes.tolist(), secret or b"")
        return dict(compress(ids.items(), np.isin(hashes, self.speakers)))

    def _copies(self, clips: Sequence[Clip], run: Run) -> list[int]:
        """The positions of the copies. Within one file, the spans and the channels decide."""
        files = self.files[self._unmarked :]
        return [
            i
            for i, own in enumerate(originals(self._landmarks, clips, run))
            if set(files[own].tolist()) - {self._salted(clips[i].digest)}
        ]

    @property
    def _unmarked(self) -> int:
        """How many of the first files have no landmarks."""
        return len(self.files) + 1 - len(self.landmark_starts)

    @property
    def _landmarks(self) -> Landmarks:
        return Landmarks(self.landmark_starts, self.landmark_times, self.landmark_words)

    def _salted(self, name: str) -> int:
        text = name.encode(errors="surrogateescape")
        return int.from_bytes(hashlib.sha256(self.salt.tobytes() + text).digest()[:8])

    def _keyed(self, hashes: Iterable[int], secret: bytes) -> Array:
        salt = self.salt.tobytes()
        digests = (hmac.digest(secret, salt + value.to_bytes(8), "sha256") for value in hashes)
        return np.array([int.from_bytes(digest[:8]) for digest in digests], np.uint64)


def _named(clip: Clip) -> str:
    utterance = clip.utterance
    return f"{utterance.id} ({utterance.path})" if utterance.path else utterance.id


def _claim(clip: Clip) -> Sequence[float]:
    return clip.content[1:4] if clip.utterance.speaker else (0, -1, -1)


def _overlap(a: Sequence[float], b: Sequence[float]) -> bool:
    """More than half of the shorter span: people in conversation overlap a little."""
    if a[2] != b[2] and min(a[2], b[2]) >= 0:
        return False
    end_a, end_b = (1e9 if span[1] < 0 else span[1] for span in (a, b))
    return min(end_a, end_b) - max(a[0], b[0]) > min(end_a - a[0], end_b - b[0]) / 2
