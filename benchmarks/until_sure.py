"""How often `until_sure` gives the answer of the whole recording, and how much sooner.

Each recording is an hour's interview, spliced from the test's clips in a random order. One speaker
says most of it, and a speaker of any dialect from a tenth to nearly half.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import RATE, decode, write_wav

import isogloss


def interview(people: list[list[str]], seconds: float, random: np.random.Generator) -> np.ndarray:
    pair = random.choice(len(people), 2, replace=False)
    main, other = ([decode(path) for path in people[i]] for i in pair)
    share, turns, size = random.uniform(0.1, 0.45), [], 0
    while size < seconds * RATE:
        clips = other if random.random() < share else main
        turn = [clips[i] for i in random.integers(len(clips), size=random.integers(1, 8))]
        turns += turn
        size += sum(map(len, turn))
    return np.concatenate(turns)[: round(seconds * RATE)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=isogloss.load_model)
    parser.add_argument("test", type=isogloss.load_corpus)
    parser.add_argument("--count", type=int, default=100, help="Recordings.")
    parser.add_argument("--minutes", type=float, default=60)
    given = parser.parse_args()
    people, random, same, times = defaultdict(list), np.random.default_rng(0), [], []
    for utterance in given.test:
        people[utterance.speaker].append(utterance.path)
    given.model.identify(given.test[0].path)
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(given.count):
            samples = interview(list(people.values()), 60 * given.minutes, random)
            path, answers = write_wav(Path(folder, "long.wav"), samples), set()
            for until_sure in (False, True):
                began = time.process_time()
                result = given.model.identify(path, until_sure=until_sure)
                times.append(time.process_time() - began)
                answers.add((result.status, result.dialect))
            same.append(len(answers) == 1)
            print(f"{times[-2]:.0f} s whole, {times[-1]:.0f} s until sure: {answers}", flush=True)
    whole, sampled = np.reshape(times, (-1, 2)).T
    print(f"The same answer for {sum(same)} of {len(same)}")
    print(
        f"Processor time: {whole.sum() / sampled.sum():.1f}x less in all; for one recording "
        f"{np.median(whole / sampled):.1f}x at the median, {min(whole / sampled):.2f}x at the worst"
    )
