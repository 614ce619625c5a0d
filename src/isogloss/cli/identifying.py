"""`isogloss identify`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.core.options import CorpusOptions, RunOptions


@f.with_flags(CorpusOptions, RunOptions)
def identify(
    model: f.ModelPath,
    inputs: f.Inputs,
    only: f.Only = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A=0.7", help="How likely a dialect is beforehand. By default, equal."
        ),
    ] = None,
    min_confidence: Annotated[
        float, typer.Option(help="Answer `uncertain` below this probability.")
    ] = 0.0,
    channel: Annotated[
        str | None,
        typer.Option(
            metavar="N|each|mix",
            help="One channel from 0, each apart, or their mix. By default they are mixed, unless "
            "two sides clearly hold different speech.",
        ),
    ] = None,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as CSV.")
    ] = None,
    textgrids: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Also write a TextGrid for each recording."),
    ] = None,
    encoder: f.Encoder = None,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Tell the dialect of each recording."""
    from isogloss.cli.terminal import print_json, progress_bars
    from isogloss.reports import export
    from isogloss.reports.results import ResultTable
    from isogloss.workflows.identify import load_inputs

    loaded = isogloss.load_model(model, encoder)
    corpus = load_inputs(inputs, **f.given(flags, CorpusOptions))
    table = ResultTable([utterance.id for utterance in corpus], loaded.labels)
    if csv:
        f.check_output(csv, [model, *inputs], corpus)
    grids = export.textgrid_paths(textgrids, (u.path for u in corpus)) if textgrids else None
    failed, done, kept = 0, 0, []
    # On a terminal, the results themselves show the progress.
    with progress_bars(not sys.stdout.isatty()) as progress:
        results = isogloss.identify(
            loaded,
            corpus,
            only=f.split_labels(only, loaded.labels),
            prior=f.parse_priors(prior, loaded.labels),
            min_confidence=min_confidence,
            channel=int(channel) if channel and channel.isdecimal() else channel,  # type: ignore[arg-type]
            progress=progress,
            **f.given(flags, RunOptions),
        )
        for done, result in enumerate(results, 1):
            failed += result.status == "error"
            if csv or grids:
                kept.append(result)
            if as_json:
                print_json(result.to_dict())
            else:
                print(*[table.header()] * (done == 1), table.row(result), sep="\n", flush=True)
    if csv:
        export.write_results_csv(csv, kept, loaded.labels)
    if grids:
        export.write_results_textgrids(grids, kept)
    raise typer.Exit(2 if failed == done else 1 if failed else 0)
