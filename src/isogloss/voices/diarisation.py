"""Who speaks when: each voice is a Gaussian over cepstra, and changes of voice are rare.

A block of speech is first split too finely. Viterbi decoding and merging then take turns, until
all voices differ by more than one person's speech does from itself.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array
from isogloss.stats.smoothing import smooth

MAX_VOICES = 12  # beyond this, the two most alike count as one

# Lengths are in frames of 10 ms.
_STEP, _STEPS_PER_PIECE = 10, 10
_FIRST_GUESSES, _PIECES_PER_GUESS = 4, 10
_MEMORY = 3000  # a known voice weighs at most this much, so that it can drift
_CHANGE_COST = 65.0  # nats; high, since neighbouring frames are far from independent
_SURE_CHANGE = 0.25  # the share of that cost where the network hears another speaker
_PASSES, _SHORTEST_TURN = 2, 3  # the second is in steps
# Once the voices are settled, a finer decoding can no longer split one.
_LAST_PASSES, _LAST_COST, _LAST_SHRINKAGE = 3, 0.5, 1000
# The divergence that tells two voices apart, and what chance adds to it between seconds of one.
_DIVERGENCE, _BY_CHANCE = 2.5, 1800.0
_CONFIRMED, _UNCONFIRMED = 0.8, 800  # the gain from the network's yes; the frames that replace it
_SHRINKAGE = 100  # frames of the pooled covariance in each voice's own
_RIDGE = 1e-4


class Frames(NamedTuple):
    """The frames of a block that are loud enough to show a voice."""

    cepstra: Array  # (frames, dims)
    speakers: Array  # (frames, 3) the network's posteriors, in an order of each chunk's own
    chunks: Array  # (frames,) rising


class Diariser:
    """Numbers the voices of one recording, block after block, in memory that does not grow."""

    def __init__(self) -> None:
        self._moments: dict[int, Array] = {}  # of each voice: the sum of [1, x] times itself
        self.same_as: list[int] = []  # for each number given, the voice that it proved to be

    def label(self, frames: Frames) -> Array:
        """(frames,): the number of each one's voice."""
        known = {v: own * min(1, _MEMORY / own[0, 0]) for v, own in self._moments.items()}
        first_new = len(self.same_as)
        labels = first_new + _first_guess(frames.cepstra)
        costs, steps = _change_costs(frames), _step_moments(frames.cepstra)
        while len(voices := _moments(steps, labels, known)) > 1:
            for _ in range(_PASSES):
                labels = _decode(frames.cepstra, voices, costs, np.inf)
                voices = _moments(steps, labels, known)
            if len(voices) == 1:
                break
            contrast, kept, merged = min(_contrasts(frames, labels, voices))
            if contrast > 1 and len(voices) <= MAX_VOICES:
                break
            labels[labels == merged] = kept
            if merged in known:
                known[kept] = known[kept] + known.pop(merged)
                self.same_as = [kept if voice == merged else voice for voice in self.same_as]
        for _ in range(_LAST_PASSES if len(voices) > 1 else 0):
            labels = _decode(frames.cepstra, voices, _LAST_COST * costs, _LAST_SHRINKAGE)
            voices = _moments(steps, labels, known)
        for number, voice in enumerate(np.unique(labels[labels >= first_new]), first_new):
            labels[labels == voice] = number
            self.same_as.append(number)
        self._moments = _moments(steps, labels, known)
        return labels


def _first_guess(cepstra: Array) -> Array:
    """(frames,): Ward's clusters of pieces of a second, numbered from 0."""
    count = len(cepstra) // (_STEP * _STEPS_PER_PIECE)
    if count < _FIRST_GUESSES:  # too little to tell two voices by
        return np.zeros(len(cepstra), int)
    pieces = np.minimum(np.arange(len(cepstra)) // (_STEP * _STEPS_PER_PIECE), count - 1)
    sizes: Array = np.bincount(pieces)
    means = np.add.reduceat(cepstra, np.cumsum(sizes) - sizes) / sizes[:, None]
    residuals = cepstra - means[pieces]
    points = means @ _whitening(residuals.T @ residuals / len(residuals))
    # scipy.cluster takes longer to import than a recording takes to diarise.
    clusters, sizes = np.arange(count), np.ones(count)
    while len(sizes) > max(_FIRST_GUESSES, count // _PIECES_PER_GUESS):
        norms = (points**2).sum(axis=1)
        squares = norms[:, None] + norms - 2 * points @ points.T + np.diag(np.inf * sizes)
        a, b = sorted(divmod((squares / (1 / sizes[:, None] + 1 / sizes)).argmin(), len(sizes)))
        points[a] = np.average(points[[a, b]], axis=0, weights=sizes[[a, b]])
        sizes[a] += sizes[b]
        clusters = np.where(clusters == b, a, clusters - (clusters > b))
        points, sizes = np.delete(points, b, axis=0), np.delete(sizes, b)
    return clusters[pieces]


def _whitening(covariance: Array) -> Array:
    return np.linalg.cholesky(np.linalg.inv(covariance + _RIDGE * np.eye(len(covariance))))


def _change_costs(frames: Frames) -> Array:
    """(steps,): what it costs for the voice to change at the start of each."""
    starts = np.arange(0, len(frames.chunks), _STEP)
    speakers = np.add.reduceat(frames.speakers, starts) + 1e-6
    speakers /= speakers.sum(axis=1, keepdims=True)
    changed = (1 - (speakers[1:] * speakers[:-1]).sum(axis=1)) * ~np.diff(
        frames.chunks[starts]
    ).astype(bool)
    sure = np.clip(2 * np.r_[0, changed] - 0.3, 0, 1)
    return np.asarray(_CHANGE_COST * (1 - (1 - _SURE_CHANGE) * sure))


def _step_moments(cepstra: Array) -> Array:
    """(steps, 1 + dims, 1 + dims): the moments of each step. All its frames have one voice."""
    extended = np.zeros((len(cepstra) + -len(cepstra) % _STEP, 1 + cepstra.shape[1]))
    extended[: len(cepstra), 0], extended[: len(cepstra), 1:] = 1, cepstra
    steps = extended.reshape(-1, _STEP, extended.shape[1])
    return np.asarray(np.ascontiguousarray(steps.mT) @ steps)


def _moments(steps: Array, labels: Array, known: dict[int, Array]) -> dict[int, Array]:
    """Each voice's moments: those `known`, plus those of the `steps` of its frames."""
    voices = np.unique(owners := labels[::_STEP])
    sums = np.tensordot((owners == voices[:, None]).astype(float), steps, 1)
    found = zip(voices.tolist(), sums, strict=True)
    return known | {voice: known.get(voice, 0) + own for voice, own in found}


def _gaussians(voices: dict[int, Array]) -> tuple[Array, Array, Array]:
    """The voices' frame counts, means and scatter matrices."""
    moments = np.array(list(voices.values()))
    counts, sums = moments[:, 0, 0], moments[:, 0, 1:]
    means = sums / counts[:, None]
    return counts, means, moments[:, 1:, 1:] - sums[:, :, None] * means[:, None]


def _decode(cepstra: Array, voices: dict[int, Array], costs: Array, shrinkage: float) -> Array:
    """(frames,): the likeliest voices, whose covariances have `shrinkage` frames of the pooled."""
    counts, means, scatters = _gaussians(voices)
    pooled, logs = scatters.sum(axis=0) / counts.sum(), np.zeros((len(cepstra), len(voices)))
    if np.isinf(shrinkage):  # with one covariance for all, the likelihoods are linear
        slopes = np.linalg.solve(pooled + _RIDGE * np.eye(len(pooled)), means.T)
        logs = cepstra @ slopes - (means.T * slopes).sum(axis=0) / 2
    else:
        for k, (count, mean, scatter) in enumerate(zip(counts, means, scatters, strict=True)):
            whitening = _whitening((scatter + shrinkage * pooled) / (count + shrinkage))
            distances = (((cepstra - mean) @ whitening) ** 2).sum(axis=1)
            logs[:, k] = np.log(whitening.diagonal()).sum() - distances / 2
    steps = np.add.reduceat(logs, np.arange(0, len(logs), _STEP))
    path = smooth(steps, np.zeros(len(voices)), costs)
    for start, end in pairwise(np.flatnonzero(np.diff(path)) + 1):
        if end - start < _SHORTEST_TURN:
            path[start:end] = path[start - 1]
    return np.take(list(voices), path).repeat(_STEP)[: len(cepstra)]


def _contrasts(
    frames: Frames, labels: Array, voices: dict[int, Array]
) -> list[tuple[float, int, int]]:
    """For each pair of voices, the lower number first: above 1 if they are two people."""
    counts, means, scatters = _gaussians(voices)
    numbers, size = np.array(list(voices)), means.shape[1]
    starts = np.flatnonzero(np.diff(frames.chunks, prepend=-1))
    heard_as = np.add.reduceat(frames.speakers * (labels == numbers[:, None])[..., None], starts, 1)
    pairs = np.array(np.triu_indices(len(numbers), 1))  # (2, pairs)
    sizes = counts[pairs]
    pooled = scatters[pairs].sum(axis=0) / sizes.sum(axis=0)[:, None, None] + _RIDGE * np.eye(size)
    own = (scatters[pairs] + _SHRINKAGE * pooled) / (sizes + _SHRINKAGE)[..., None, None]
    shifts = means[pairs[0]] - means[pairs[1]]
    divergence = (shifts * np.linalg.solve(pooled, shifts[..., None])[..., 0]).sum(axis=1)
    divergence += (np.linalg.inv(own) * own[::-1]).sum(axis=(0, 2, 3)) / 4 - size / 2
    usual = _DIVERGENCE + _BY_CHANCE * (1 / sizes).sum(axis=0)
    confirmed = _told_apart(heard_as[pairs])
    # A few seconds that only the cepstra set apart are more often a laugh or a turned head.
    trust = np.minimum(1, sizes.min(axis=0) / _UNCONFIRMED + confirmed)
    contrasts = divergence / usual * trust * (1 + _CONFIRMED * confirmed)
    return list(zip(contrasts.tolist(), *np.sort(numbers[pairs], axis=0).tolist(), strict=True))


def _told_apart(heard_as: Array) -> Array:
    """(pairs,) from 0 to 1: how surely the network took two voices for two speakers.

    `heard_as` (2, pairs, chunks, 3) is the frames of each voice that it gave to each speaker. Its
    yes is nearly always right, but it misses half of the changes between two men or two women.
    """
    sizes = heard_as.sum(axis=-1) + 1e-9
    shared, differ = sizes.min(axis=0), 1 - heard_as.prod(axis=0).sum(axis=-1) / sizes.prod(axis=0)
    share = (shared * differ).sum(axis=1) / (shared.sum(axis=1) + 5 * _STEP)
    return np.asarray(np.interp(share, [0.15, 0.5], [0, 1]))
