from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from isogloss.frontends.recogniser import counted, roles_of
from isogloss.stats.ngrams import count_ngrams, token_keys
from isogloss.stats.phone_loop import best_path, expected_counts

PENALTY = -0.7


def paths(logs, units, start=0):
    """Every way to tile the frames with three-state units: (score, [(unit, start, end), ...])."""
    if start == len(logs):
        yield 0.0, []
    for end in range(start + 3, len(logs) + 1):
        rests = list(paths(logs, units, end))
        for unit in range(units):
            for a in range(start + 1, end - 1):
                for b in range(a + 1, end):
                    spans = enumerate(pairwise((start, a, b, end)))
                    score = PENALTY + sum(logs[i:j, 3 * unit + s].sum() for s, (i, j) in spans)
                    yield from ((score + more, [(unit, start, end), *rest]) for more, rest in rests)


def posteriors(frames, units, seed=0):
    return np.log(np.random.default_rng(seed).dirichlet([0.7] * (3 * units + 3), frames))


@pytest.mark.parametrize("seed", range(3))
def test_the_best_path_is_the_best_of_all_however_it_is_chunked(seed):
    logs = posteriors(10, 3, seed)
    _, expected = max(paths(logs, 3))
    for blocks in ([logs], np.array_split(logs, 4)):
        assert np.column_stack(best_path(blocks, 3, PENALTY)).tolist() == list(map(list, expected))


@pytest.mark.parametrize("names", ["a b", "a int pau"])
@pytest.mark.parametrize("order", [1, 2, 4])
def test_soft_counts_equal_enumeration(names, order):
    tokens = token_keys(names)
    logs, strings = posteriors(13, len(tokens)), Counter()
    for score, path in paths(logs, len(tokens)):
        strings[tuple(unit for unit, *_ in path)] += np.exp(score)
    expected = Counter()
    for units, likelihood in strings.items():
        string = tokens[list(units)]
        bags = count_ngrams([string[counted(string)]], order)
        for key, count in zip(bags.keys, bags.counts, strict=True):
            expected[key] += count * likelihood / strings.total()
    keys, counts = expected_counts(logs, PENALTY, tokens, roles_of(tokens), order, least=0.0)
    assert dict(zip(keys, counts, strict=True)) == pytest.approx(expected, rel=1e-3, abs=1e-7)


def test_too_few_frames_give_nothing():
    logs, tokens = posteriors(2, 2), token_keys("a b")
    assert not len(best_path([logs], 2, PENALTY)[0]) and not len(best_path([], 2, PENALTY)[0])
    assert not len(expected_counts(logs, PENALTY, tokens, roles_of(tokens), 3, 0.0)[0])


def test_noise_is_dropped_and_pauses_are_merged():
    assert counted(token_keys("pau int pau a a spk b pau pau")).tolist() == [0, 3, 4, 6, 7]
