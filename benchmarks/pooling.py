"""Pools the scores of several evaluations, such as one for each fold, into one set of trials."""

from collections.abc import Sequence

import numpy as np

import isogloss
from isogloss.reports.text import with_interval
from isogloss.stats import metrics
from isogloss.stats.intervals import Replicates
from isogloss.stats.trials import Trials, summarise

USUAL_RECIPE = "pooled:frames=encoder,layer=-1,use=last-mean"


def pool(evaluations: Sequence[isogloss.Evaluation]) -> Trials:
    """The evaluations must share no speaker."""
    parts, speakers = [], 0
    for evaluation in evaluations:
        parts.append(evaluation.trials._replace(speakers=evaluation.trials.speakers + speakers))
        speakers = parts[-1].speakers.max() + 1
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def accuracy(trials: Trials) -> str:
    return with_interval(trials.estimate(metrics.balanced_accuracy))


def bits(trials: Trials) -> str:
    return with_interval(trials.estimate(metrics.cllr), percent=False)


def refused(trials: Trials) -> str:
    return f"{100 * np.average(trials.refused, weights=trials.weights):.1f}"


def lead(ours: Trials, theirs: Trials) -> str:
    """Paired over speakers: the gain in balanced accuracy, and the share of errors removed."""
    a, b = (trials.replicates(metrics.balanced_accuracy) for trials in (ours, theirs))
    gain = a.less(b)
    shares = gain.value / (1 - b.value), gain.worse / (1 - b.better), gain.better / (1 - b.worse)
    fewer = with_interval(summarise(Replicates(*shares)))
    return f"{with_interval(summarise(gain))} points, {fewer} % fewer errors"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
