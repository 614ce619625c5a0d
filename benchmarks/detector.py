"""What the neural detector adds to the time of identifying a corpus's recordings."""

import argparse
from dataclasses import replace
from pathlib import Path

from common import best_time

import isogloss

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--count", type=int, default=40, help="Recordings.")
    arguments = parser.parse_args()
    model, rows = isogloss.load_model(arguments.model), isogloss.load_corpus(arguments.corpus)
    rows = list(rows)[: arguments.count]
    seconds = sum(result.seconds for result in isogloss.identify(model, rows))
    for inputs, title in ((rows, "All"), (rows[:1], "One file")):
        times = {}
        for detector in ("energy", "neural"):
            own = replace(model, analysis=model.analysis._replace(detector=detector))
            times[detector] = best_time(
                lambda m=own, x=inputs: list(isogloss.identify(m, x)), 2, False
            )
        print(
            f"{title}: {times['neural'] / times['energy']:.2f}x the time with the energy detector"
        )
        if inputs is rows:
            print(f"  {seconds / times['neural']:.0f} times real time")
