"""The audit on a real corpus: its false alarms, and whether it finds faint planted marks.

Speakers are first relabelled at random, so that the corpus's own confounds do not count.
"""

import argparse
import os
import random
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from common import RATE, decode, write_wav
from scipy import signal

import isogloss

MARKS = {
    "50 Hz hum, 30 dB under the speech": lambda x, r: (
        x + 0.045 * x.std() * np.sin(2 * np.pi * 50 * np.arange(len(x)) / RATE)
    ),
    "white noise, 30 dB under": lambda x, r: x + r.normal(0, 0.032 * x.std(), len(x)),
    "low-pass at 3 kHz": lambda x, r: signal.sosfilt(
        signal.butter(4, 3000, fs=RATE, output="sos"), x
    ),
}


def relabelled(rows: list, seed: int) -> list:
    dialects = {u.speaker: u.dialect for u in rows}
    shuffled = random.Random(seed).sample(list(dialects.values()), len(dialects))
    dialects = dict(zip(dialects, shuffled, strict=True))
    return [u._replace(dialect=dialects[u.speaker]) for u in rows]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--speakers", type=int, default=120)
    arguments = parser.parse_args()
    corpus, taken = isogloss.load_corpus(arguments.corpus), Counter()
    chosen = random.Random(0).sample(sorted({u.speaker for u in corpus}), arguments.speakers)
    rows = [
        u
        for u in corpus
        if u.speaker in chosen and (taken.update([u.speaker]) or taken[u.speaker] <= 4)
    ]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ISOGLOSS_CACHE"] = folder
        audits = (isogloss.audit(relabelled(rows, seed)).checks.values() for seed in range(100))
        alarms = sum(any(check.verdict == "confounded" for check in own) for own in audits)
        print(f"False alarms in 100 relabellings of {arguments.speakers} speakers: {alarms}")
        rows = relabelled(rows, 0)
        sounds, marked = [decode(u.path)[: 20 * RATE] for u in rows], rows[0].dialect
        for name, mark in MARKS.items():
            changed = []
            for i, (u, x) in enumerate(zip(rows, sounds, strict=True)):
                x = mark(x, np.random.default_rng(i)) if u.dialect == marked else x
                changed.append(u._replace(path=str(write_wav(Path(folder, f"{i}.wav"), x))))
            found = isogloss.audit(changed)
            flagged = [key for key, check in found.checks.items() if check.verdict == "confounded"]
            print(f"{name}: flagged by {flagged}. {found['channel'].finding}")
