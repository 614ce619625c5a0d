"""A BUT recogniser's input: log mel energies, and their left and right contexts."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from isogloss.core.arrays import Array
from isogloss.frontends.but.folder import CONTEXT, COSINES, Folder
from isogloss.frontends.filterbank import Filterbank, htk_filters

_BLOCK = 256  # frames; their hidden units stay in the processor's cache
_INT16_SCALE = 32768


@lru_cache(maxsize=16)
def _transforms(folder: Folder) -> tuple[Filterbank, Array]:
    size = 1 << (folder.frame - 1).bit_length()
    filters = htk_filters(folder.rate, size, folder.bands, folder.low_hz, folder.high_hz)
    filters[: int(folder.low_hz * size / folder.rate + 1.5)] = 0
    filters[int(folder.high_hz * size / folder.rate - 0.5) + 1 :] = 0
    taper = (np.hamming(folder.frame) * _INT16_SCALE).astype(np.float32)
    phases = np.outer(np.arange(CONTEXT) + 0.5, np.arange(COSINES)) * np.pi / CONTEXT
    cosines = folder.tapers[:, :, None] * np.cos(phases) * np.sqrt(2 / CONTEXT)
    return Filterbank(taper, folder.hop, size, filters), cosines.astype(np.float32)


def log_mel(folder: Folder, blocks: Iterable[Array]) -> Array:
    """Log mel energies (frames, bands) of a stream of samples at the model's rate."""
    filterbank, _ = _transforms(folder)
    parts, rest = [np.empty((0, folder.bands), np.float32)], np.empty(0, np.float32)
    for block in blocks:
        samples = np.concatenate([rest, block])
        power, _ = filterbank(samples)
        parts.append(np.log(np.where(power > 0, power, 1)))
        rest = samples[len(power) * folder.hop :]
    return np.concatenate(parts)


def contexts(
    folder: Folder, energies: Array, rate: int | None = None
) -> Iterator[tuple[Array, Array]]:
    """Blocks of the left and the right network's inputs, each (frames, bands * COSINES).

    Without `rate`, this is the original's way. With it, audio of that rate is made to resemble
    the model's training: each band gets its mean there, and bands beyond reach stay at it.
    """
    if not len(energies):
        return
    if folder.remove_mean or rate:
        energies = energies - energies.mean(axis=0, dtype=np.float64).astype(np.float32)
    filterbank, cosines = _transforms(folder)
    if rate and not folder.remove_mean:
        energies += folder.networks[0].mean[::COSINES] / cosines[0, :, 0].sum()
    peaks = filterbank.filters.argmax(axis=0) * folder.rate / filterbank.fft_size
    in_band = COSINES * int((peaks < (rate or folder.rate) / 2).sum())
    padded = np.pad(energies, ((CONTEXT - 1, CONTEXT - 1), (0, 0)), mode="edge")
    runs = sliding_window_view(padded, CONTEXT, axis=0)  # (starts, bands, CONTEXT)
    for start in range(0, len(energies), _BLOCK):
        count = min(_BLOCK, len(energies) - start)
        flat = runs[start : start + count + CONTEXT - 1].reshape(-1, CONTEXT)
        left, right = flat[: count * folder.bands], flat[-count * folder.bands :]
        sides = (left @ cosines[0]).reshape(count, -1), (right @ cosines[1]).reshape(count, -1)
        for inputs, network in zip(sides, folder.networks, strict=False):
            inputs[:, in_band:] = network.mean[in_band:]
        yield sides
