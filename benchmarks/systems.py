"""Every system side by side on a corpus with a `fold` column: accuracy, Cllr, time and speed.

Each fold is tested with a model trained on the others, as `isogloss compare` does. Training is
timed for the first fold, as a command, from an empty cache. The models and caches stay in WORK.
"""

import argparse
import os
from pathlib import Path

import pooling
from common import best_time, measured, write_manifest

import isogloss
from isogloss.runtime.cache import evict
from isogloss.stats import metrics

SYSTEMS = {
    "encoder": "encoder",
    "usual": pooling.USUAL_RECIPE,
    "gmm-svm": "gmm-svm",
    "gmm-ubm": "gmm-ubm",
    "kld-gmm": "kld-gmm",
    "gmm": "gmm",
}


def timed_training(manifest: Path, system: str, output: Path) -> str:
    seconds, megabytes = measured("train", manifest, "-o", output, "--system", system, "--no-audit")
    return f"{seconds:.0f} s, {megabytes / 1e3:.1f} GB"


def real_time_factor(model: isogloss.Model, rows: list) -> float:
    seconds = sum(result.seconds for result in isogloss.identify(model, rows))
    return seconds / best_time(lambda: list(isogloss.identify(model, rows)), 1, warm=False)


def measure(corpus: isogloss.Corpus, name: str, work: Path) -> list[isogloss.Evaluation]:
    os.environ["ISOGLOSS_CACHE"] = str(work / f"cache-{name}")
    evict(0)
    evaluations = []
    for number, fold in enumerate(sorted({u.fold for u in corpus})):
        rest = [u._replace(path=os.path.abspath(u.path)) for u in corpus if u.fold != fold]
        test, path = [u for u in corpus if u.fold == fold], work / f"{name}-{fold}.isogloss"
        if number == 0:
            cost = timed_training(write_manifest(work / "train.csv", rest), SYSTEMS[name], path)
            speed = real_time_factor(isogloss.load_model(path), test[::3])
        else:
            isogloss.train(rest, SYSTEMS[name]).save(path)
        evaluations.append(isogloss.evaluate(isogloss.load_model(path), test))
    trials = pooling.pool(evaluations)
    cllr = metrics.plain(metrics.cllr, trials.likelihoods, trials.truth)
    figures = pooling.accuracy(trials), f"{cllr:.2f}", pooling.accuracy(evaluations[0].trials)
    pooling.row(name, *figures, cost, f"{speed:,.0f}")
    return evaluations


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=isogloss.load_corpus)
    parser.add_argument("work", type=Path)
    parser.add_argument("names", nargs="*", default=list(SYSTEMS), help=", ".join(SYSTEMS))
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    pooling.header("System", "All folds, %", "Cllr", "First fold, %", "Training", "Times real time")
    results = {name: measure(given.corpus, name, given.work) for name in given.names}
    if {"encoder", "usual"} <= set(results):
        for title, count in (("All folds", None), ("First fold", 1)):
            pair = (pooling.pool(results[name][:count]) for name in ("encoder", "usual"))
            print(f"\n{title}, encoder over the usual recipe: {pooling.lead(*pair)}")
