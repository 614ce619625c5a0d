from collections import Counter

import numpy as np
import pytest
from token_data import ngrams, strings

from isogloss.stats.ngrams import count_ngrams, find, ngram_keys, token_keys, vocabulary_of


@pytest.mark.parametrize("order", [1, 3, 5])
def test_counts_equal_a_counter(order):
    texts = [*strings(5)[0], "", "a", "a a a a a a", "a A"]
    bags = count_ngrams([token_keys(text) for text in texts], order)
    for i, text in enumerate(texts):
        own, expected = slice(*bags.starts[i : i + 2]), ngrams(text, order)
        keys = {
            ngram_keys(token_keys(" ".join(g)), 5)[-1, len(g) - 1]: n for g, n in expected.items()
        }
        assert dict(zip(bags.keys[own], bags.counts[own], strict=True)) == keys
        assert len(keys) == len(expected) and bags.totals[i].sum() == expected.total()


def test_keys_ignore_spacing_and_the_encoding_of_accents_but_not_case():
    assert token_keys(" e\u0301\u00a0 b\t").tolist() == token_keys("\u00e9 b").tolist()
    assert len(set(token_keys("a A aa"))) == 3


@pytest.mark.parametrize("size", [0, 1, 2, 5000])
def test_find(size):
    keys = np.random.default_rng(size).integers(0, 2**64, 2 * size + 3, np.uint64)
    vocabulary = np.sort(keys[:size])
    positions = {key: i for i, key in enumerate(vocabulary)}
    assert find(vocabulary, keys).tolist() == [positions.get(key, -1) for key in keys]


def test_a_full_vocabulary_keeps_the_common_ngrams():
    blocks = [count_ngrams([token_keys(text)], 4) for text in strings(200)[0]]
    common = Counter(key for bags in blocks for key in bags.keys)
    assert vocabulary_of(blocks).tolist() == sorted(common)
    bounded = vocabulary_of(blocks, 1000)
    assert len(bounded) == 1000 and {key for key, _ in common.most_common(200)} <= set(bounded)


@pytest.mark.parametrize("spread", [2**64, 2**50, 5000])
def test_finding_keys_however_they_are_spread(spread):
    random = np.random.default_rng(0)
    vocabulary = np.unique(random.integers(0, spread, 3000, np.uint64))
    others = [random.integers(0, top, 3000, np.uint64) for top in (spread, 2**64)]
    keys = np.concatenate([vocabulary, *others])
    expected = np.where(np.isin(keys, vocabulary), vocabulary.searchsorted(keys), -1)
    np.testing.assert_array_equal(find(vocabulary, keys), expected)


def test_a_capped_vocabulary_is_still_spread_evenly():
    tokens = np.random.default_rng(0).integers(0, 2**64, 100_000, np.uint64)
    vocabulary = vocabulary_of([count_ngrams([tokens], 2)], 10_000)
    assert len(vocabulary) == 10_000 and np.median(vocabulary) == pytest.approx(2**63, rel=0.05)
