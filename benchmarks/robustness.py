"""Calibration, channels and refusals of the models that systems.py left in WORK."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pooling
from common import RATE, decode

import isogloss
from isogloss.stats import metrics

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import sounds
from helpers import write_audio


def after_music(samples: np.ndarray) -> np.ndarray:
    music = sounds.make(sounds.band, 8, len(samples))
    return np.r_[music * samples.std() / music.std(), samples]


MP3 = {"rate": 44_100, "codec": "libmp3lame", "bit_rate": 32_000}
CHANNELS = {
    "8 kHz mu-law": ("wav", np.asarray, {"rate": 8000, "codec": "pcm_mulaw"}),
    "MP3 at 32 kbit/s": ("mp3", np.asarray, MP3),
    "20 dB quieter, 16 bits": ("wav", lambda samples: samples / 10, {"codec": "pcm_s16le"}),
    "After 8 s of music": ("wav", after_music, {}),
}


def calibration(models: dict, tests: dict) -> None:
    pooling.header("All folds", "Balanced accuracy, %", "Calibration error", "Refused, %")
    for title, cut in (("Whole recordings", None), ("3 s cuts", 3)):
        trials = pooling.pool([isogloss.evaluate(models[f], tests[f], cut=cut) for f in models])
        error = metrics.plain(metrics.ece, trials.likelihoods, trials.truth)
        pooling.row(title, pooling.accuracy(trials), f"{error:.3f}", pooling.refused(trials))


def channels(model: isogloss.Model, test: list) -> None:
    pooling.header("First fold", "Balanced accuracy, %", "Cllr", "Refused, %")

    def show(title: str, rows: list) -> None:
        trials = isogloss.evaluate(model, rows).trials
        pooling.row(title, pooling.accuracy(trials), pooling.bits(trials), pooling.refused(trials))

    show("As recorded", test)
    samples = [decode(u.path) for u in test]
    for title, (suffix, change, options) in CHANNELS.items():
        with tempfile.TemporaryDirectory() as folder:
            paths = [
                write_audio(f"{folder}/{i}.{suffix}", change(x), **options)
                for i, x in enumerate(samples)
            ]
            show(title, [u._replace(path=path) for u, path in zip(test, paths, strict=True)])


def refusals(model: isogloss.Model, foreign: isogloss.Corpus | None) -> None:
    lengths = list(enumerate([1, 2, 3, 5, 8, 12] * 2))
    answers = [
        model.identify(sounds.make(k, s, 100 + i), RATE).dialect
        for k in sounds.KINDS
        for i, s in lengths
    ]
    print(f"\nNoise, tones and music given a dialect: {sum(map(bool, answers))} of {len(answers)}")
    if foreign:
        unknown = [result.status == "unknown" for result in isogloss.identify(model, foreign)]
        print(f"Another language called unknown: {np.mean(unknown):.1%} of {len(unknown)}")


def scarce_data(rest: list, test: list) -> None:
    """The default system, trained on few speakers or on uneven classes."""
    labels = sorted({u.dialect for u in rest})
    speakers = [sorted({u.speaker for u in rest if u.dialect == label}) for label in labels]
    largest = max(range(len(labels)), key=lambda k: len(speakers[k]))
    rare = round(len(speakers[largest]) / 12)
    plans = {
        "5 speakers a dialect": [own[:5] for own in speakers],
        "One dialect 12 to 1": [
            own if k == largest else own[:rare] for k, own in enumerate(speakers)
        ],
    }
    pooling.header("First fold", "Balanced accuracy, %", "Cllr", "Calibration error", "Refused, %")
    for title, plan in plans.items():
        rows = [u for u in rest if any(u.speaker in own for own in plan)]
        found = isogloss.evaluate(isogloss.train(rows, audit=False), test)
        figures = pooling.accuracy(found.trials), pooling.bits(found.trials), f"{found.ece:.3f}"
        pooling.row(title, *figures, pooling.refused(found.trials))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=isogloss.load_corpus)
    parser.add_argument("work", type=Path)
    parser.add_argument("--foreign", type=isogloss.load_corpus, help="speech in another language")
    given = parser.parse_args()
    os.environ["ISOGLOSS_CACHE"] = str(given.work / "cache-encoder")
    folds = sorted({u.fold for u in given.corpus})
    models = {fold: isogloss.load_model(given.work / f"encoder-{fold}.isogloss") for fold in folds}
    tests = {fold: [u for u in given.corpus if u.fold == fold] for fold in folds}
    first = folds[0]
    calibration(models, tests)
    channels(models[first], tests[first])
    rest = [u for u in given.corpus if u.fold != first]
    refusals(models[first], given.foreign)
    scarce_data(rest, tests[first])
