"""A loop of three-state units, in which any may follow any: its best path, and soft counts."""

from collections.abc import Iterable

import numpy as np

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel
from isogloss.stats.ngrams import EMPTY, extend

STATES = 3
SPEECH, PAUSE, NOISE = range(3)  # a unit's role


def best_path(blocks: Iterable[Array], units: int, penalty: float) -> tuple[Array, Array]:
    """The units (n,) and their frames (n, 2), from blocks of log posteriors (frames, states)."""
    scores, entered = np.full((units, STATES), -np.inf), np.zeros((units, STATES), np.int64)
    clock = np.zeros(2)  # the frames so far, and the best score that ends a unit there
    steps = [_advance(block, penalty, scores, entered, clock) for block in blocks]
    ends = np.concatenate([np.empty((0, 2), np.int64), *steps])
    path = _trace(ends) if len(ends) >= STATES else np.empty((0, 3), np.int64)
    return path[:, 0], path[:, 1:]


@kernel
def _advance(logs: Array, penalty: float, scores: Array, entered: Array, clock: Array) -> Array:
    """(frames, 2): the best unit to end with each frame, and the frame at which it began."""
    ends = np.zeros((len(logs), 2), np.int64)
    for t in range(len(logs)):
        now, entry, best = int(clock[0]), clock[1] + penalty, -np.inf
        for unit in range(len(scores)):
            for state in range(STATES - 1, -1, -1):
                before = scores[unit, state - 1] if state else entry
                if before >= scores[unit, state]:
                    scores[unit, state] = before
                    entered[unit, state] = entered[unit, state - 1] if state else now
                scores[unit, state] += logs[t, STATES * unit + state]
            if scores[unit, STATES - 1] > best:
                best = scores[unit, STATES - 1]
                ends[t, 0], ends[t, 1] = unit, entered[unit, STATES - 1]
        clock[0], clock[1] = now + 1, best
    return ends


@kernel
def _trace(ends: Array) -> Array:
    path = np.empty((len(ends) // STATES, 3), np.int64)
    at, end = len(path), len(ends)
    while end >= STATES:
        at -= 1
        path[at, 0], path[at, 1], path[at, 2] = ends[end - 1, 0], ends[end - 1, 1], end
        end = ends[end - 1, 1]
    return path[at:]


def expected_counts(
    logs: Array, penalty: float, tokens: Array, roles: Array, order: int, least: float
) -> tuple[Array, Array]:
    """The keys and expected counts of n-grams over all paths, without noise or repeated pauses.

    `tokens` are the units' keys. Flows of less than `least` probability are not followed.
    """
    if len(logs) < STATES:
        return np.empty(0, np.uint64), np.empty(0, np.float32)
    likelihoods = np.exp(np.maximum(logs[:, : STATES * len(tokens)], -60))
    stay, enter = _backward(likelihoods.reshape(len(logs), -1, STATES), np.exp(penalty))
    size = 1 << 15
    while (flowed := _flow(stay, enter, tokens, roles, order, least, size))[2]:
        size *= 4
    keys, position = np.unique(flowed[0], return_inverse=True)
    counts = np.bincount(position, flowed[1], len(keys)).astype(np.float32)
    return keys[counts > 0], counts[counts > 0]


@kernel
def _backward(likelihoods: Array, entry: float) -> tuple[Array, Array]:
    """Given all the frames, paths are a Markov chain.

    Returns its chance of staying in each state after a frame (frames, units, states), and of
    entering each unit at a frame once the last has ended (frames, units).
    """
    frames, units, _ = likelihoods.shape
    stay, enter = np.zeros(likelihoods.shape, np.float32), np.zeros((frames, units), np.float32)
    ahead, boundary = np.zeros((units, STATES)), 1.0
    for t in range(frames - 1, -1, -1):
        total = 1e-300
        for unit in range(units):
            for state in range(STATES):
                onward = ahead[unit, state + 1] if state < STATES - 1 else boundary
                either = ahead[unit, state] + onward
                stay[t, unit, state] = ahead[unit, state] / (either + 1e-300)
                ahead[unit, state] = either * likelihoods[t, unit, state]
                total += ahead[unit, state]
        ahead /= total
        first = ahead[:, 0].sum()
        enter[t] = ahead[:, 0] / (first + 1e-300)
        boundary = entry * first
    return stay, enter


@kernel
def _slot(table: Array, keys: Array, units: Array, key: np.uint64, unit: int) -> int:
    """Where the item is in a hash table, or where it belongs."""
    mask = len(table) - 1
    slot = (np.int64(key >> np.uint64(3)) + 40503 * unit) & mask
    while table[slot] >= 0 and (keys[table[slot]] != key or units[table[slot]] != unit):
        slot = (slot + 1) & mask
    return int(slot)


@kernel
def _flow(
    stay: Array, enter: Array, tokens: Array, roles: Array, order: int, least: float, size: int
) -> tuple[Array, Array, bool]:
    """Push probability through the chain, kept apart by (n-gram so far, current unit).

    Returns each such item's key and count, and whether a table of `size` was too small.
    """
    table = np.full(2 * size, -1, np.int32)
    keys, unit_of = np.zeros(size, np.uint64), np.zeros(size, np.int32)
    paused, is_live = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    counts, mass = np.zeros(size), np.zeros((size, STATES))
    live, ended, ended_mass = np.empty(size, np.int32), np.zeros(size, np.int32), np.ones(size)
    items, lives, endings = 1, 0, 1  # item 0 is the empty history, which has just ended
    for t in range(len(stay)):
        likely = np.flatnonzero(enter[t] > least)
        likely = likely[np.argsort(-enter[t][likely])]
        for e in range(endings):
            history, after_pause = keys[ended[e]], paused[ended[e]]
            for unit in likely:
                amount = ended_mass[e] * enter[t, unit]
                if amount <= least:
                    break
                silent = roles[unit] == NOISE or (roles[unit] == PAUSE and after_pause)
                length = np.int64(history & np.uint64(7))
                # Every path is under exactly one unigram, so those also start the next unigram.
                for branch in range(2 if length == 1 and not silent else 1):
                    if not silent and not branch and length == order:
                        continue
                    key = history if silent else extend(EMPTY if branch else history, tokens[unit])
                    slot = _slot(table, keys, unit_of, key, int(unit))
                    item = table[slot]
                    if item < 0:
                        if items == size:
                            return keys, counts, True
                        item, table[slot], items = items, items, items + 1
                        keys[item], unit_of[item] = key, unit
                        paused[item] = after_pause if silent else roles[unit] == PAUSE
                    if not silent:
                        counts[item] += amount
                    if np.int64(key & np.uint64(7)) < max(order, 2):
                        mass[item, 0] += amount
                        if not is_live[item]:
                            is_live[item], live[lives], lives = True, item, lives + 1
        endings, alive = 0, 0
        for item in live[:lives]:
            moving, left = 0.0, 0.0
            for state in range(STATES):
                staying = mass[item, state] * stay[t, unit_of[item], state]
                mass[item, state], moving = staying + moving, mass[item, state] - staying
                left += mass[item, state]
            if moving > least:
                ended[endings], ended_mass[endings], endings = item, moving, endings + 1
            if left > least:
                live[alive], alive = item, alive + 1
            else:
                mass[item], is_live[item] = 0, False
        lives = alive
    return keys[:items], counts[:items], False
