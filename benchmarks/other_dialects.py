"""What becomes of dialects that a model never heard, on a corpus with a `fold` column.

Each dialect is left out of training in turn. All its speakers are then the strangers, and the first
fold's speakers of the rest are the known ones. With --keep, the model has only those dialects, and
is trained with and without the other dialects' rows as examples.
"""

import argparse

import numpy as np
import pooling

import isogloss


def figures(model: isogloss.Model, test: list) -> list[float]:
    evaluation = isogloss.evaluate(model, test)
    strangers = evaluation.outsiders.values()
    return [
        100 * model.open_set.prior,
        100 * evaluation.figures.refused,
        100 * np.mean([each.refused for each in strangers]),
        100 * np.mean([each.confident for each in strangers]),
        evaluation.open_set_cavg.value,
    ]


def show(title: str, values: list[float]) -> None:
    pooling.row(title, *(f"{x:.1f}" for x in values[:-1]), f"{values[-1]:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=isogloss.load_corpus)
    parser.add_argument("--system", default="encoder")
    parser.add_argument("--keep", type=lambda text: text.split(","))
    given = parser.parse_args()
    corpus, first = given.corpus, min(u.fold for u in given.corpus)
    training, test = ([u for u in corpus if (u.fold == first) == x] for x in (False, True))
    pooling.header(
        "Strangers", "Prior", "Known lost", "Strangers unknown", "Over 0.9", "Open-set Cavg"
    )
    if given.keep:
        kept = [u for u in training if u.dialect in given.keep]
        aside = [u for u in training if u.dialect not in given.keep]
        for title, rows in (("Never seen", []), ("Set aside", aside)):
            model = isogloss.train(isogloss.Corpus(kept, rows), given.system, audit=False)
            show(title, figures(model, test))
    else:
        table = []
        for label in corpus.labels:
            rest = [u for u in training if u.dialect != label]
            model = isogloss.train(rest, given.system, audit=False)
            table.append(figures(model, test + [u for u in training if u.dialect == label]))
            show(label, table[-1])
        show("Mean", np.mean(table, axis=0))
