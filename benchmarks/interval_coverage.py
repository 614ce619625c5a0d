"""How often the 95% intervals hold the true figure, on simulated tests.

Each speaker has a leaning of their own towards every dialect, and each recording adds noise.
"""

import argparse
from itertools import product
from typing import NamedTuple

import numpy as np

from isogloss.stats import intervals, metrics

SPEAKERS = (3, 5, 10, 30, 100)  # in each dialect
_POPULATION = 60_000  # speakers, whose figure is taken for the truth


class Scene(NamedTuple):
    dialects: int
    contrast: float  # the true dialect's lead, in deviations
    clips: int  # the most that a speaker has
    strays: float = 0.0  # the share of speakers who sound like another dialect


SCENES = [
    *(Scene(k, c, n) for k, c, n in product((2, 6), (-2.0, 1.0, 2.5, 4.0), (1, 12))),
    Scene(2, 4.0, 12, strays=0.08),
    Scene(6, 4.0, 12, strays=0.08),
]


def simulate(scene: Scene, speakers: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Scores, the truth, speakers and weights, for so many speakers in each dialect."""
    size = scene.dialects
    dialect = np.repeat(np.arange(size), speakers)
    spoken = (dialect + (random.random(len(dialect)) < scene.strays)) % size
    leaning = scene.contrast * np.eye(size)[spoken] + random.normal(0, 0.7, (len(dialect), size))
    speaker = np.repeat(np.arange(len(dialect)), random.integers(1, scene.clips + 1, len(dialect)))
    scores = leaning[speaker] + random.normal(0, 0.7, (len(speaker), size))
    return abs(scene.contrast) * scores, dialect[speaker], speaker, np.ones(len(speaker))


def coverage(scene: Scene, speakers: int, name: str, tests: int) -> tuple[float, float]:
    """The share of intervals that hold the truth, and their mean width."""
    random, metric = np.random.default_rng(speakers), metrics.METRICS[name]
    true = metrics.plain(metric, *simulate(scene, _POPULATION // scene.dialects, random)[:2])
    found = [intervals.interval(metric, *simulate(scene, speakers, random)) for _ in range(tests)]
    _, low, high = np.transpose(found)
    return float(np.mean((low <= true) & (true <= high))), float(np.mean(high - low))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(metrics.METRICS))
    parser.add_argument("--tests", type=int, default=200, help="for each scene and size")
    given = parser.parse_args()
    print("| Coverage, %: mean (worst scene) |", " | ".join(map(str, SPEAKERS)), "|")
    for name in given.names:
        shares = [[100 * coverage(x, n, name, given.tests)[0] for x in SCENES] for n in SPEAKERS]
        cells = (f"{np.mean(own):.1f} ({min(own):.1f})" for own in shares)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
