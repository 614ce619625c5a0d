"""Transcribes windows of speech with Whisper, on CTranslate2."""

import json
import os
import threading
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Window
from isogloss.core.errors import ModelError, OptionError
from isogloss.frontends.encoder.checkpoint import Checkpoint, reading
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.runtime.cache import Cache, MissingEntry, cache_folder, cache_write, scratch_folder
from isogloss.runtime.files import make_key

_REVISION = 3  # raise it with any change to the conversion, or to the words that come out
_MOST_HOPS = 30 * HOPS_PER_SECOND  # Whisper always hears this much, so windows share a pass
_HOPS_PER_STEP = 2
_EARLY = 6  # hops by which Whisper's word edges precede those of a forced alignment, at the median
_LEAST_PAUSE = 10  # hops
_UNSPACED = ("zh", "yue", "ja", "th", "lo", "my", "km", "bo")  # each token is taken for a word
_LOOPING = 2.4  # text that compresses by more is one phrase over and over
_loading = threading.Lock()


class Word(NamedTuple):
    text: str
    first: int  # hop of its window
    after: int


class Whisper(NamedTuple):
    model: Any
    tokenizer: Any


@dataclass(frozen=True)
class Transcriber:
    """Small and picklable. The network is converted and loaded when it is first needed."""

    checkpoint: Checkpoint
    language: str | None = None  # Whisper's code. It must be set for `words`.

    def check(self) -> None:
        """Raise ModelError if the network cannot be had, and OptionError for the language."""
        if self.language and self._whisper.tokenizer.token_to_id(f"<|{self.language}|>") is None:
            raise OptionError(
                f"Whisper knows no language {self.language!r}. Give its code, such as en or vi."
            )
        self._whisper  # noqa: B018  (loads it)

    def languages(self, windows: Sequence[Window], cache: Cache) -> Counter[str]:
        """The probability of each language, for the first half minute of the windows."""
        return Counter(self._cached(Transcriber._languages, next(packs(windows)), cache))

    def words(self, windows: Iterable[Window], cache: Cache) -> Iterator[list[Word]]:
        """Each window's words, without punctuation. The windows are one speaker's, in order."""
        for pack in packs(windows):
            while pack:
                found = self._cached(Transcriber._words, pack, cache)
                # Whisper sometimes stops at the end of a window, and the rest needs another pass.
                done = max((i + 1 for i, own in enumerate(found) if own), default=1)
                yield from ([Word(*word) for word in own] for own in found[:done])
                pack = pack[done:]

    @property
    def _whisper(self) -> Whisper:
        with _loading:
            return _load(self.checkpoint)

    def _cached(self, method: Any, pack: list[Window], cache: Cache) -> Any:
        sounds = [(len(window.samples), zlib.crc32(window.samples.tobytes())) for window in pack]
        key = make_key(_REVISION, method.__name__, self.checkpoint.checksum, self.language, sounds)
        with suppress(MissingEntry):
            (record,) = cache.read(key)
            return json.loads(record["json"].tobytes())
        found = method(self, pack)
        with cache.write(key) as append:
            append({"json": np.frombuffer(json.dumps(found).encode(), np.uint8)})
        return found

    def _encode(self, pack: list[Window]) -> Any:
        from ctranslate2 import StorageView

        model, rate = self._whisper.model, pack[0].rate
        samples = np.concatenate([window.samples for window in pack])
        samples = np.pad(samples, (0, _MOST_HOPS * rate // HOPS_PER_SECOND - len(samples)))
        mel = np.ascontiguousarray(log_mel(samples, rate, model.n_mels).T[None], np.float32)
        return model.encode(StorageView.from_array(mel))

    def _languages(self, pack: list[Window]) -> dict[str, float]:
        if not self._whisper.model.is_multilingual:
            return {"en": 1.0}
        (found,) = self._whisper.model.detect_language(self._encode(pack))
        return {token.strip("<|>"): chance for token, chance in found}

    def _words(self, pack: list[Window]) -> list[list[Word]]:
        (model, tokenizer), encoded = self._whisper, self._encode(pack)
        task = [self.language, "transcribe"] if model.is_multilingual else []
        *start, untimed, end = (
            tokenizer.token_to_id(f"<|{name}|>")
            for name in ("startoftranscript", *task, "notimestamps", "endoftext")
        )
        for barred in (0, 4):  # the length of the phrases that may not be repeated
            (result,) = model.generate(
                encoded, [[*start, untimed]], beam_size=1, no_repeat_ngram_size=barred
            )
            tokens = [token for token in result.sequences_ids[0] if token < end]
            text = tokenizer.decode(tokens).encode()
            if len(text) < _LOOPING * len(zlib.compress(text)):
                break
        edges = np.cumsum([0, *(len(window.speech) for window in pack)])
        found: list[list[Word]] = [[] for _ in pack]
        if not tokens:
            return found
        (aligned,) = model.align(encoded, start, [tokens], int(edges[-1]))
        which, steps = np.array(aligned.alignments).T
        starts = _EARLY + _HOPS_PER_STEP * steps[np.searchsorted(which, np.arange(len(tokens) + 1))]
        for word, first, after in split_words(tokens, tokenizer, self.language not in _UNSPACED):
            i = min(len(pack), edges.searchsorted((starts[first] + starts[after]) / 2, "right")) - 1
            low, high = (max(0, int(starts[x] - edges[i])) for x in (first, after))
            # Whisper's words touch, so a pause and a breath are counted as part of one.
            if len(speech := low + np.flatnonzero(pack[i].speech[low:high])):
                speech = max(
                    np.split(speech, np.flatnonzero(np.diff(speech) > _LEAST_PAUSE) + 1), key=len
                )
                found[i].append(Word(word, int(speech[0]), int(speech[-1]) + 1))
        return found


def packs(windows: Iterable[Window]) -> Iterator[list[Window]]:
    """Runs of windows that fit into one pass of Whisper."""
    pack: list[Window] = []
    for window in windows:
        if pack and sum(len(each.speech) for each in (*pack, window)) > _MOST_HOPS:
            yield pack
            pack = []
        pack.append(window)
    if pack:
        yield pack


def split_words(tokens: list[int], tokenizer: Any, spaced: bool) -> list[tuple[str, int, int]]:
    """Each word's text, its first token, and the token after its last."""
    words: list[tuple[str, int, int]] = []
    first = 0
    for after in range(1, len(tokens) + 1):
        piece = tokenizer.decode(tokens[first:after])
        if piece.endswith("\N{REPLACEMENT CHARACTER}") and after - first < 4:
            continue  # a letter's bytes may be split between tokens
        if any(unicodedata.category(letter)[0] in "LMN" for letter in piece):
            goes_on = spaced and words and words[-1][2] == first and not piece[0].isspace()
            text, start, _ = words.pop() if goes_on else ("", first, after)
            words.append((text + piece.strip(), start, after))
        first = after
    return words


@lru_cache(maxsize=1)
def _load(checkpoint: Checkpoint) -> Whisper:
    from ctranslate2.models import Whisper as Network
    from tokenizers import Tokenizer

    if not checkpoint.is_whisper:
        raise ModelError(f"{checkpoint.source} is not a Whisper model, so it cannot transcribe.")
    path = cache_folder("encoders") / f"{make_key(_REVISION, 'words', checkpoint.checksum)}.zip"
    try:
        files = _read(path)
    except OSError, zipfile.BadZipFile:
        _convert(checkpoint, path)
        files = _read(path)
    tokenizer = Tokenizer.from_buffer(files.pop("tokenizer.json"))
    threads = {"inter_threads": os.process_cpu_count(), "intra_threads": 1}
    return Whisper(Network(path.stem, compute_type="int8", files=files, **threads), tokenizer)


def _read(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:  # which checks each file's checksum
        return {name: archive.read(name) for name in archive.namelist()}


def _convert(checkpoint: Checkpoint, path: Path) -> None:
    from isogloss.words.conversion import GENERATION, TOKENIZER, convert

    with scratch_folder() as scratch, reading(checkpoint.source):
        (folder := scratch / "converted").mkdir()
        convert(checkpoint, checkpoint.folder_with([TOKENIZER, GENERATION]), folder)
        with cache_write(path) as file, zipfile.ZipFile(file, "w") as archive:
            for member in folder.iterdir():
                archive.write(member, member.name)
