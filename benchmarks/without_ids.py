"""What training promises without speaker ids, beside what it promises with them."""

import argparse
import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
import pooling

import isogloss


def subset(corpus: isogloss.Corpus, speakers: int, clips: int, seed: int) -> list:
    own = defaultdict(lambda: defaultdict(list))
    for u in corpus:
        own[u.dialect][u.speaker].append(u)
    random = np.random.default_rng(seed)
    chosen = (
        people[x] for people in own.values() for x in random.permutation(list(people))[:speakers]
    )
    return [u for rows in chosen for u in rows[:clips]]


def figures(rows: list, test: list) -> list[float]:
    """The speakers counted, the estimate, and the accuracy and Cllr on new speakers."""
    model = isogloss.train(rows, audit=False)
    estimate, tested = model.record.held_out, isogloss.evaluate(model, test, speakers_differ=True)
    promised = estimate.metrics["balanced_accuracy"].value
    return [estimate.speakers, 100 * promised, 100 * tested.balanced_accuracy, tested.cllr]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("training", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument(
        "--sizes",
        nargs="+",
        default=["5x1x6", "5x30x3", "20x1x3", "20x4x2", "100x1x1", "20x30x1", "100x4x1"],
        help="Speakers a dialect x clips a speaker x draws to average.",
    )
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    training = isogloss.load_corpus(arguments.training)
    test = subset(isogloss.load_corpus(arguments.test), 1000, 4, 0)
    pooling.header("With ids, and without", "Speakers", "Estimate", "New speakers", "Their Cllr")
    for size in arguments.sizes:
        speakers, clips, draws = map(int, size.split("x"))
        found = []
        for seed in range(draws):
            rows = subset(training, speakers, clips, seed)
            found.append(
                [figures(x, test) for x in (rows, [u._replace(speaker=None) for u in rows])]
            )
        cells = zip((0, 1, 1, 2), *np.mean(found, axis=0), strict=True)
        pooling.row(size, *(f"{a:.{digits}f}, {b:.{digits}f}" for digits, a, b in cells))
        print("  each draw's estimates:", np.round(found, 1)[:, :, 1].tolist(), flush=True)
