"""How much a system learns of the microphone, when each dialect is recorded in a way of its own.

Each dialect's training speakers go through one channel, with a filter, a noise, an echo or
compression. Test speakers then go through the next dialect's. The reference is the same system,
trained and tested on the same speech as it was recorded.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pooling
from channels import FAULTS, Channel, draw_channels
from common import RATE, decode, write_wav

import isogloss


def through(rows: list, channels: dict[str, Channel], folder: Path, seconds: float) -> list:
    """The first `seconds` of each row, through its dialect's channel if that has one."""
    folder.mkdir()

    def write(number: int) -> isogloss.Utterance:
        row = rows[number]
        samples = decode(row.path)[: round(seconds * RATE)]
        if row.dialect in channels:
            samples = channels[row.dialect](samples, np.random.default_rng(number))
        return row._replace(path=str(write_wav(folder / f"{number}.wav", samples)))

    with ThreadPoolExecutor() as pool:
        return list(pool.map(write, range(len(rows))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=isogloss.load_corpus, help="with a fold column")
    parser.add_argument("systems", nargs="*", default=["encoder", "encoder:invariance=0"])
    parser.add_argument("--sounds", type=Path, help="a folder of music or talk, for backgrounds")
    parser.add_argument("--seconds", type=float, default=600, help="to use of each recording")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--all-faults", action="store_true", help="give each channel them all")
    parser.add_argument("--faults", default=",".join(FAULTS), help="or room, among them")
    given = parser.parse_intermixed_args()
    labels, first = given.corpus.labels, min(u.fold for u in given.corpus)
    sounds = [decode(u.path) for u in isogloss.load_corpus(given.sounds)] if given.sounds else []
    drawn = draw_channels(
        len(labels), given.seed, sounds, given.all_faults, given.faults.split(",")
    )
    own, swapped = (dict(zip(labels, drawn[i:] + drawn[:i], strict=True)) for i in (0, 1))
    training = [u for u in given.corpus if u.fold != first]
    test = [u for u in given.corpus if u.fold == first]
    plans = [(training, {}), (test, {}), (training, own), (test, own), (test, swapped)]
    with tempfile.TemporaryDirectory() as work:
        clean, clean_test, confounded, *tests = (
            through(rows, channels, Path(work, str(i)), given.seconds)
            for i, (rows, channels) in enumerate(plans)
        )
        pooling.header("System", "As recorded, %", "Own channels, %", "Swapped, %", "Its Cllr")
        for system in given.systems:
            usual, misled = (
                isogloss.train(rows, system, audit=False, other=False)
                for rows in (clean, confounded)
            )
            trials = [isogloss.evaluate(usual, clean_test).trials]
            trials += [isogloss.evaluate(misled, rows).trials for rows in tests]
            pooling.row(system, *map(pooling.accuracy, trials), pooling.bits(trials[-1]))
