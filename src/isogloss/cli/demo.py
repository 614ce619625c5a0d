"""`isogloss demo`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.terminal import note, progress_bars, show
from isogloss.core.errors import ModelError
from isogloss.core.options import RunOptions

CORPUS = Path(__file__).parent.parent / "data" / "synthetic-accents" / "corpus.csv"
_SYSTEM, _OFFLINE_SYSTEM = "encoder:model=openai/whisper-tiny", "gmm-svm"

_NEXT = """\
These voices are synthetic, so the figures say nothing about real speech. On your own data:

  isogloss train    train.csv -o accents.isogloss     columns: path, dialect, speaker
  isogloss evaluate accents.isogloss test.csv         other speakers than in train.csv
  isogloss identify accents.isogloss recording.mp3
  isogloss compare  all.csv --system encoder --system gmm-svm"""


@f.with_flags(RunOptions)
def demo(
    system: Annotated[
        list[str] | None, typer.Option(metavar="SPEC", help=f"By default {_SYSTEM}.")
    ] = None,
    **flags: Any,
) -> None:
    """Train, evaluate and identify on a small bundled corpus of synthetic accents."""
    from isogloss.reports.results import ResultTable
    from isogloss.reports.summaries import evaluation_summary, model_summary

    training, test = isogloss.load_corpus(CORPUS).split(test=0.25)
    with progress_bars() as progress:
        run: dict[str, Any] = f.given(flags, RunOptions) | {"progress": progress}
        show(f"1. Training on {len(training)} synthetic recordings, spoken by espeak-ng\n")
        try:
            model = isogloss.train(training, system or _SYSTEM, **run)
        except ModelError as error:
            if system:
                raise
            note(f"{error}\nGoing on with {_OFFLINE_SYSTEM}.\n")
            model = isogloss.train(training, _OFFLINE_SYSTEM, **run)
        show(model_summary(model))
        show("\n2. Evaluating on synthetic voices that the model has not heard\n")
        show(evaluation_summary(isogloss.evaluate(model, test, **run)))
        show("\n3. Identifying one synthetic recording of each accent\n")
        examples = {utterance.dialect: utterance for utterance in test}.values()
        results = list(isogloss.identify(model, examples, **run))
    table = ResultTable([result.id for result in results], model.labels)
    show("\n".join([table.header(), *map(table.row, results), "", _NEXT]))
