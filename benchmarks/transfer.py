"""How models do on a corpus of their dialects that was recorded elsewhere, and after `adapt`.

Each speaker counts once. An adapted model is tested only on speakers that it did not see.
"""

import argparse

import pooling

import isogloss

GROUPS = 4


def few_labelled(rows: list) -> list:
    """Two recordings from each of five speakers a dialect."""
    dialects = {u.dialect for u in rows}
    chosen = [s for d in dialects for s in sorted({u.speaker for u in rows if u.dialect == d})[:5]]
    return [u for speaker in chosen for u in [u for u in rows if u.speaker == speaker][:2]]


def transfer(model: isogloss.Model, other: isogloss.Corpus) -> None:
    speakers = sorted({(u.dialect, u.speaker) for u in other})
    groups = [{s for _, s in speakers[i::GROUPS]} for i in range(GROUPS)]
    tests = [[u for u in other if u.speaker in group] for group in groups]
    seen = [[u for u in other if u.speaker not in group] for group in groups]

    def show(title: str, models: list) -> None:
        every, own = (
            pooling.pool(
                [
                    isogloss.evaluate(m, test, only=only, per_speaker=True)
                    for m, test in zip(models, tests, strict=True)
                ]
            )
            for only in (None, other.labels)
        )
        figures = pooling.accuracy(every), pooling.bits(every), pooling.refused(every)
        pooling.row(title, *figures, pooling.accuracy(own))

    pooling.header("Model", "Recall, %", "Cllr", "Unknown, %", "Recall among its own dialects")
    show("As trained", [model] * GROUPS)
    show("Adapted without labels", [isogloss.adapt(model, x, ignore_labels=True) for x in seen])
    show("Adapted on a few labels", [isogloss.adapt(model, few_labelled(x)) for x in seen])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=isogloss.load_corpus)
    parser.add_argument("models", nargs="+")
    given = parser.parse_args()
    for path in given.models:
        print(f"\n{path}")
        transfer(isogloss.load_model(path), given.other)
