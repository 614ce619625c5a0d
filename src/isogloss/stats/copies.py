"""Finds recordings of the same sound by their loudness over time, without trying every pair."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel

# Lengths are in frames of 20 ms.
_REACH, _STEP = 40, 4  # a snippet runs this far each way from a peak
_PEAKS, _APART = 8, 15
_TABLES, _BITS, _NEIGHBOURS = 24, 16, 3
_SNIPPET_LIKENESS, _LIKENESS, _CHANGE_LIKENESS = 0.9, 0.96, 0.88  # correlations
_LEAST_FRAMES, _LEAST_OVERLAP = 40, 0.6


def find_copies(envelopes: Sequence[Array]) -> list[tuple[int, int]]:
    """Pairs (i < j) of `envelopes` (frames, bands) that match at some shift.

    Snippets around each recording's peaks are hashed by the sides of random planes that they
    lie on. Neighbours in hash order are then compared whole, at the shift that their peaks imply.
    """
    taken = [_snippets(envelope) for envelope in envelopes]
    owners = np.repeat(np.arange(len(taken)), [len(peaks) for peaks, _ in taken])
    if not len(owners):
        return []
    peaks, snippets = (np.concatenate(column) for column in zip(*taken, strict=True))
    random, centred = np.random.default_rng(0), snippets - snippets.mean(axis=0)
    bits = min(62, _BITS + len(snippets).bit_length())
    candidates: set[tuple[int, int, int]] = set()
    for _ in range(_TABLES):
        planes = random.standard_normal((snippets.shape[1], bits), np.float32)
        order = np.argsort((centred @ planes > 0) @ (1 << np.arange(bits)), kind="stable")
        ordered = snippets[order]
        for gap in range(1, _NEIGHBOURS + 1):
            close = np.einsum("nd,nd->n", ordered[:-gap], ordered[gap:]) > _SNIPPET_LIKENESS
            a, b = np.sort([order[:-gap][close], order[gap:][close]], axis=0)
            found = zip(
                owners[a].tolist(), owners[b].tolist(), (peaks[a] - peaks[b]).tolist(), strict=True
            )
            candidates.update(found)
    return sorted(
        {
            (i, j)
            for i, j, shift in candidates
            if i != j and _match(envelopes[i], envelopes[j], shift)
        }
    )


def _snippets(envelope: Array) -> tuple[Array, Array]:
    """The frames of the highest peaks, and a unit vector of what surrounds each."""
    padded = np.pad(envelope.astype(np.float32), ((_REACH + _STEP, _REACH + _STEP), (0, 0)))
    smooth = sliding_window_view(padded, _STEP + 1, axis=0).mean(axis=2)
    loudness = smooth.sum(axis=1)[_REACH:][: len(envelope) + _STEP]
    nearby = sliding_window_view(np.pad(loudness, _APART), 2 * _APART + 1).max(axis=1)
    peaks = np.flatnonzero((loudness == nearby) & (loudness > 0))
    peaks = peaks[np.argsort(-loudness[peaks])[: _PEAKS * (len(envelope) >= _LEAST_FRAMES)]]
    offsets = np.arange(0, 2 * _REACH, _STEP)
    snippets = smooth[peaks[:, None] + offsets].reshape(
        len(peaks), len(offsets) * envelope.shape[1]
    )
    snippets -= snippets.mean(axis=1, keepdims=True)
    return peaks, snippets / (np.linalg.norm(snippets, axis=1, keepdims=True) + 1e-6)


@kernel
def _correlation(x: Array, y: Array) -> float:
    x, y = x - x.mean(), y - y.mean()
    return float((x * y).sum() / np.sqrt((x * x).sum() * (y * y).sum() + 1e-9))


@kernel
def _match(first: Array, second: Array, shift: int) -> bool:
    """Two readings of one text rise and fall together too, but not in their quick changes."""
    for lag in range(shift - 2, shift + 3):
        a, b = first[max(0, lag) :], second[max(0, -lag) :]
        size = min(len(a), len(b))
        if size >= max(_LEAST_FRAMES, _LEAST_OVERLAP * min(len(first), len(second))):
            x, y = a[:size].astype(np.float32), b[:size].astype(np.float32)
            if (
                _correlation(x, y) > _LIKENESS
                and _correlation(x[2:] - x[:-2], y[2:] - y[:-2]) > _CHANGE_LIKENESS
            ):
                return True
    return False
