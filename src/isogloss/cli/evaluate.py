"""`isogloss evaluate`."""

import zipfile
from pathlib import Path
from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.saving import check_report_outputs, save_reports
from isogloss.cli.terminal import progress_bars, show, show_json
from isogloss.core.labels import split_labels
from isogloss.core.options import CorpusOptions, RunOptions, TestOptions, VoiceOptions


@f.with_flags(TestOptions, CorpusOptions, VoiceOptions, RunOptions)
def evaluate(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help=f"{f.MODEL_HELP} Or another system's scores.")
    ],
    corpus: f.CorpusPath,
    only: f.Only = None,
    report: f.Report = None,
    export: f.Export = None,
    channel: f.Channel = None,
    encoder: f.Encoder = None,
    overwrite: f.Overwrite = False,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Measure a model on speakers that it has not heard."""
    from isogloss.reports.summaries import evaluation_summary

    is_model = model.endswith(".isogloss") or not Path(model).is_file() or zipfile.is_zipfile(model)
    loaded = isogloss.load_model(model, encoder) if is_model else None
    if not is_model:
        f.refuse_unused("is for a model, not for scores", encoder=encoder, channel=channel)
    (rows,) = f.read_corpora(flags, channel, corpus)
    check_report_outputs(report, export, overwrite)
    with progress_bars() as progress:
        options: dict[str, Any] = f.given(flags, TestOptions, VoiceOptions, RunOptions) | {
            "progress": progress
        }
        candidates = split_labels(only, (loaded or rows).labels)
        evaluation = isogloss.evaluate(loaded or model, rows, only=candidates, **options)
    if as_json:
        show_json(evaluation.to_dict())
    else:
        show(evaluation_summary(evaluation))
    save_reports(evaluation, report, export, overwrite)
