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
    replay: Annotated[
        bool | None,
        typer.Option(
            "--replay/--no-replay",
            help="Also play each recording as a live stream, for the time that it takes to decide. "
            "The next three flags turn it on.",
        ),
    ] = None,
    error_rate: Annotated[
        list[float] | None,
        typer.Option(
            metavar="RATE",
            help="One to try in the replay; may be repeated. By default 0.01, 0.05, 0.1 and 0.2.",
        ),
    ] = None,
    deadline: Annotated[
        list[float] | None,
        typer.Option(
            metavar="SECONDS",
            help="One to try in the replay; may be repeated. By default 3, 5, 10, 15 and 30.",
        ),
    ] = None,
    costs: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="Recommend a setting by these costs. The columns are outcome (wrong, fallback or "
            "second) and cost, and perhaps dialect and answer.",
        ),
    ] = None,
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
    from isogloss.runtime.outputs import note_inputs

    is_model = model.endswith(".isogloss") or not Path(model).is_file() or zipfile.is_zipfile(model)
    loaded = isogloss.load_model(model, encoder) if is_model else None
    if not is_model:
        f.refuse_unused("is for a model, not for scores", encoder=encoder, channel=channel)
    (rows,) = f.read_corpora(flags, channel, corpus)
    note_inputs(filter(None, [costs]))
    check_report_outputs(report, export, overwrite)
    with progress_bars() as progress:
        options: dict[str, Any] = f.given(flags, TestOptions, VoiceOptions, RunOptions) | {
            "progress": progress,
            "replay": replay,
            "error_rate": error_rate or None,
            "deadline": deadline or None,
            "costs": costs,
        }
        candidates = split_labels(only, (loaded or rows).labels)
        evaluation = isogloss.evaluate(loaded or model, rows, only=candidates, **options)
    if as_json:
        show_json(evaluation.to_dict())
    else:
        show(evaluation_summary(evaluation))
    save_reports(evaluation, report, export, overwrite)
