"""Timelines of spliced recordings, and live answers, with the fold models that systems.py left.

A caller, or a spliced turn, is one held-out speaker's recordings joined, up to 30 s.
"""

import argparse
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import RATE, decode

import isogloss
from isogloss.audio.windows import Analysis, Windower
from isogloss.inference.commitment import is_sure
from isogloss.reports.drawing import save

SECONDS = (1, 2, 3, 5, 8, 12, 16, 20)


def callers(corpus: isogloss.Corpus, fold: str) -> list[tuple[str, np.ndarray]]:
    sounds = defaultdict(list)
    for u in corpus:
        if u.fold == fold and sum(map(len, sounds[u.dialect, u.speaker])) < 30 * RATE:
            sounds[u.dialect, u.speaker].append(decode(u.path))
    found = [(dialect, np.concatenate(own)[: 30 * RATE]) for (dialect, _), own in sounds.items()]
    return [found[i] for i in np.random.default_rng(0).permutation(len(found))]


def timeline(model: isogloss.Model, people: list, longest: float) -> None:
    turns = [sound[: round(longest * RATE)] for _, sound in people]
    samples, edges = np.concatenate(turns), np.cumsum([len(turn) for turn in turns]) / RATE
    segments = model.identify(samples, RATE, timeline=True).timeline
    times = (
        np.concatenate([w.positions[w.speech] for w in Windower(Analysis(RATE)).run([samples])])
        / 100
    )
    truth = np.array([dialect for dialect, _ in people])
    starts, answers = (
        np.array([s.start for s in segments]),
        np.array([s.dialect or "" for s in segments]),
    )
    right = (
        answers[starts.searchsorted(times, "right") - 1]
        == truth[edges.searchsorted(times, "right")]
    )
    # A change that falls anywhere in the pause around a splice is exact.
    found = times.searchsorted(starts[1:][answers[1:] != answers[:-1]])
    real = times.searchsorted(edges[:-1][truth[1:] != truth[:-1]])
    errors = np.abs(real[:, None] - found).min(axis=1) / 100
    print(
        f"Turns of up to {longest:g} s, {edges[-1] / 60:.0f} min: "
        f"{right.mean():.1%} of the speech right; "
        f"{len(found)} changes for {len(real)}; boundary error in seconds of speech: median "
        f"{np.median(errors):.1f}, mean {errors.mean():.1f}, {np.mean(errors <= 2):.0%} within 2",
        flush=True,
    )


def looks(model: isogloss.Model, samples: np.ndarray) -> list[isogloss.Result]:
    """The stream never commits, so its looks serve for any error rate."""
    stream = model.stream(RATE, error_rate=1e-30)
    results = [stream.push(samples[i : i + RATE]) for i in range(0, len(samples), RATE)]
    return [*{id(result): result for result in results}.values(), stream.finish()]


def balanced(calls: list, right: list[bool]) -> float:
    truth = np.array([dialect for dialect, _ in calls])
    return float(np.mean([np.mean(np.array(right)[truth == k]) for k in set(truth)]))


def curve(calls: list) -> list[float]:
    """By the last look that had at most so much speech, and half a second more."""

    def answer(results: list[isogloss.Result], seconds: float) -> str | None:
        early = [r for r in results if r.probabilities and r.speech_seconds <= seconds + 0.5]
        return next(iter(early[-1].probabilities)) if early else None

    return [100 * balanced(calls, [answer(own, s) == d for d, own in calls]) for s in SECONDS]


def commitments(calls: list, error_rate: float) -> None:
    made = []
    for dialect, results in calls:
        pairs = pairwise(results)
        if first := next((now for before, now in pairs if is_sure(now, before, error_rate)), None):
            made.append((first.dialect != dialect, first.seconds, first.speech_seconds))
    wrong, seconds, spoken = np.mean(made or [(np.nan,) * 3], axis=0)
    print(
        f"At {error_rate:.0%}: {len(made)} of {len(calls)} commit, {wrong:.1%} of them wrongly, "
        f"after a mean of {seconds:.1f} s ({spoken:.1f} s of speech)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--folds", nargs="+", default=["0"])
    parser.add_argument("--turns", nargs="*", type=float, default=[30, 10], help="Seconds.")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    corpus, calls = isogloss.load_corpus(arguments.corpus), []
    for fold in arguments.folds:
        model = isogloss.load_model(arguments.work / f"encoder-{fold}.isogloss")
        people = callers(corpus, fold)
        for longest in arguments.turns if fold == arguments.folds[0] else ():
            timeline(model, people, longest)
        with ThreadPoolExecutor(os.process_cpu_count()) as pool:
            calls += pool.map(lambda person, m=model: (person[0], looks(m, person[1])), people)
    accuracies = curve(calls)
    print(
        "Balanced accuracy by seconds of speech:",
        dict(zip(SECONDS, np.round(accuracies, 1).tolist(), strict=True)),
    )
    for error_rate in (0.01, 0.05, 0.1, 0.2):
        commitments(calls, error_rate)
    if arguments.plot:

        def draw(axes) -> None:
            axes.plot(SECONDS, accuracies, marker="o")
            axes.set(xlabel="Seconds of speech", ylabel="Balanced accuracy, %", ylim=(0, 100))

        save(draw, arguments.plot, (5, 3.2))
