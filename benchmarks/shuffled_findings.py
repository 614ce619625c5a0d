"""How often `explain` lists anything when the speakers' labels are shuffled."""

import argparse
import logging
from random import Random

import isogloss
from isogloss.corpus.corpus import speaker_of


def findings(model: isogloss.Model, rows: list) -> int:
    sections = isogloss.explain(model, rows, clips=False).sections
    return sum(len(own) for section in sections for own in section.findings.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=isogloss.load_model)
    parser.add_argument("corpus", type=isogloss.load_corpus)
    parser.add_argument("--runs", type=int, default=20)
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    labels, counts = {speaker_of(u): u.dialect for u in given.corpus}, []
    for seed in range(given.runs):
        dealt = dict(zip(labels, Random(seed).sample([*labels.values()], len(labels)), strict=True))
        rows = [u._replace(dialect=dealt[speaker_of(u)]) for u in given.corpus]
        counts.append(findings(given.model, rows))
    print(f"True labels: {findings(given.model, list(given.corpus))} findings.")
    print(f"Shuffled: {sum(map(bool, counts))} of {given.runs} runs list any: {counts}")
