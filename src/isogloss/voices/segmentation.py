"""pyannote's segmentation network: which hops hold one person's speech, and not music or two."""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.ndimage import label, maximum_filter1d, uniform_filter1d

from isogloss.audio.samples import Samples
from isogloss.audio.speech import HOPS_PER_SECOND, Hops, loud_enough
from isogloss.core.arrays import Array
from isogloss.core.errors import WeightsError
from isogloss.frontends.encoder import hub
from isogloss.runtime.cache import cache_folder, cache_write
from isogloss.runtime.outputs import note_inputs

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

# Saved models rely on these very weights, by Plaquet and Bredin (2023), under the MIT licence.
NAME = "onnx-community/pyannote-segmentation-3.0"
COMMIT, _FILE = "733a93b6473d019a773298e08cefa686894b1854", "onnx/model.onnx"
_CHECKSUM = "057ee564753071c0b09b5b611648b50ac188d50846bff5f01e9f7bbf1591ea25"
LICENCE = "mit"
_VARIABLE = "ISOGLOSS_DETECTOR"
WITHOUT_NETWORK = "Or pass --detector energy, which needs no download."

_RATE = 16_000
_FRAME_STEP, _FRAME_LENGTH = 270, 991  # samples
_NOBODY, _ALONE, _TWO = 0, slice(1, 4), slice(4, 7)  # its classes
# In hops. It was trained on 10 s, and a chunk waits until the one after it cannot be a scrap.
_CHUNK, _LEAST_REST, _LEAST_INPUT = 1000, 400, 20
_MARGIN = 30  # kept on each side of speech: more than a pause keeps, so that none is cut again
# The network gives much music, above all by telephone, an even chance or more of being speech. So
# in a chunk with over `_DOUBT` hops of doubtful sound, only what it is sure of is kept.
_DOUBT, _NARROW_MARGIN = 100, 15
_LIKELY, _SURE, _SURE_HOPS = 0.8, 0.95, 20
_loading = threading.Lock()


def load_network() -> InferenceSession:
    """The network, downloaded if need be. Raises WeightsError if it cannot be had."""
    with _loading:
        return _load(os.environ.get(_VARIABLE, ""))


@cache
def _load(named: str) -> InferenceSession:
    """`named` is only the key: another copy is checked anew."""
    from isogloss.frontends.onnx_session import open_session

    return open_session(network_file())


def network_file() -> bytes:
    """The network's ONNX file, downloaded if need be. Raises WeightsError if it cannot be had."""
    with suppress(OSError, WeightsError):
        return _checked(_kept())
    try:
        named = os.environ.get(_VARIABLE)
        path = Path(named).expanduser() if named else hub.download(NAME, COMMIT, [_FILE]) / _FILE
        graph = _checked(path)
    except (OSError, WeightsError) as error:
        raise WeightsError(
            f"The speech detector is missing. {error}\nCopy {_FILE} of {NAME} to this machine, and "
            f"set {_VARIABLE} to its path."
        ) from error
    keep_network(graph)
    return graph


def is_network(graph: bytes) -> bool:
    """Whether this is the very file that saved models rely on."""
    return hashlib.sha256(graph).hexdigest() == _CHECKSUM


def keep_network(graph: bytes) -> None:
    """Put the network's file into the cache, unless that has it."""
    with suppress(OSError, WeightsError):
        _checked(_kept())
        return
    with cache_write(_kept()) as file:
        file.write(graph)


def _kept() -> Path:
    """Our own copy, which spares each later run the import of the hub's client."""
    return cache_folder("encoders") / f"{_CHECKSUM[:40]}.onnx"


def _checked(path: Path) -> bytes:
    note_inputs([path])
    if not is_network(graph := path.read_bytes()):
        raise WeightsError(f"{path} is not the file expected: its checksum differs.")
    return graph


def posteriors(samples: Array, rate: int) -> Array:
    """(hops, 7) for `samples` (hops, samples per hop): nobody, three speakers, and their pairs."""
    wave = np.concatenate(list(Samples(samples.ravel(), rate).read(_RATE)))
    hop = _RATE // HOPS_PER_SECOND
    # The network's own levelling has a floor, which faint recordings would fall under.
    wave = np.pad(
        wave / (wave.std() + np.float32(1e-20)), (0, max(0, _LEAST_INPUT * hop - len(wave)))
    )
    ((logs,),) = load_network().run(None, {"input_values": wave[None, None]})
    frames = np.rint(((np.arange(len(samples)) + 0.5) * hop - _FRAME_LENGTH / 2) / _FRAME_STEP)
    return np.asarray(np.exp(logs.take(frames.astype(int), axis=0, mode="clip")))


class Segmented(NamedTuple):
    """Hops of speech, with what the network made of them."""

    hops: Hops
    speakers: Array  # (hops, 3) posteriors. Their order holds only within a chunk.
    chunks: Array  # (hops,) the number of each one's chunk


class Segmenter:
    """Takes the hops that have sound, and keeps those in which one person speaks."""

    def __init__(self, rate: int) -> None:
        self._rate, self._chunks = rate, 0
        self._waiting: list[Hops] = []
        self.non_speech_seconds = self.overlap_seconds = 0.0  # of the sound that was left out

    def push(self, hops: Hops) -> Iterator[Segmented]:
        self._waiting.append(hops)
        if sum(len(own.positions) for own in self._waiting) >= _CHUNK + _LEAST_REST:
            waiting = Hops.joined(self._waiting)
            self._waiting = [waiting.take(slice(_CHUNK, None))]
            yield self._segment(waiting.take(slice(_CHUNK)))

    def finish(self) -> Iterator[Segmented]:
        if self._waiting:
            yield self._segment(Hops.joined(self._waiting))

    def _segment(self, hops: Hops) -> Segmented:
        classes = posteriors(hops.samples, self._rate)
        chances = 1 - classes[:, _NOBODY]
        sure, sound = _sure_speech(chances), hops.speech
        if (sound & ~_widened(sure, _MARGIN)).sum() <= min(_DOUBT, sound.sum() / 4):
            kept = _widened(chances > 0.5, _MARGIN)
        elif (kept := _widened(sure, _NARROW_MARGIN)).any():
            # The music was taken for the noise floor, and hid the fainter sounds of speech.
            hops = hops._replace(speech=sound.copy())
            hops.speech[kept] |= sure[kept] & loud_enough(hops.energy[kept])
        overlap = kept & (classes[:, _TWO].sum(axis=1) > 0.5)
        self.non_speech_seconds += int((sound & ~kept).sum()) / HOPS_PER_SECOND
        self.overlap_seconds += int((sound & overlap).sum()) / HOPS_PER_SECOND
        self._chunks += 1
        kept &= ~overlap
        return Segmented(hops.take(kept), classes[kept, _ALONE], np.full(kept.sum(), self._chunks))


def _widened(speech: Array, margin: int) -> Array:
    return np.asarray(maximum_filter1d(speech, 2 * margin + 1))


def _sure_speech(chances: Array) -> Array:
    """The runs of likely speech that are nearly certain somewhere."""
    runs, _ = label(chances > _LIKELY)
    return np.isin(runs, runs[(uniform_filter1d(chances, _SURE_HOPS) > _SURE) & (runs > 0)])
