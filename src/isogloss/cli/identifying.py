"""`isogloss identify`."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.core.errors import OptionError
from isogloss.core.labels import parse_priors, split_labels
from isogloss.core.options import CorpusOptions, RunOptions
from isogloss.core.utterance import parse_channel


@f.with_flags(CorpusOptions, RunOptions)
def identify(
    model: f.ModelPath,
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Audio files, folders or corpora; - for a pipe."),
    ],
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
    timeline: Annotated[
        bool, typer.Option("--timeline", help="Also tell which dialect is spoken when.")
    ] = False,
    timeline_files: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Write timelines as CSV, RTTM, TextGrid and PNG."),
    ] = None,
    turns: Annotated[
        Path | None, typer.Option(metavar="FILE.rttm", help="Answer for each of these speakers.")
    ] = None,
    live: Annotated[
        bool, typer.Option("--live", help="For a pipe: print results while the audio arrives.")
    ] = False,
    error_rate: Annotated[
        float, typer.Option(help="With --live, how often a committed answer may be wrong.")
    ] = 0.05,
    raw: Annotated[
        Literal["pcm16", "mulaw"] | None,
        typer.Option(help="The pipe holds bare mono samples, at --sample-rate."),
    ] = None,
    sample_rate: Annotated[int | None, typer.Option(metavar="HZ", help="Of --raw samples.")] = None,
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
    from isogloss.workflows import pipe
    from isogloss.workflows.identify import load_inputs

    piped = Path(pipe.NAME) in inputs
    if (piped and len(inputs) > 1) or (not piped and (live or raw)):
        raise OptionError("A pipe is read alone, and --live and --raw need one: give just -.")
    if bool(raw) != bool(sample_rate) or (turns and (live or raw)):
        raise OptionError("--raw and --sample-rate go together, and --turns needs a whole file.")
    loaded = isogloss.load_model(model, encoder)
    corpus = load_inputs(pipe.UTTERANCE if piped else inputs, **f.given(flags, CorpusOptions))
    table = ResultTable(
        [utterance.id for utterance in corpus],
        loaded.labels,
        bool(turns or timeline or timeline_files),
    )
    paths = [utterance.path for utterance in corpus]
    if csv:
        f.check_output(csv, [model, turns, *inputs], corpus)
    grids = export.textgrid_paths(textgrids, paths) if textgrids else None
    if timeline_files:
        from isogloss.reports import timelines

        names = export.textgrid_paths(timeline_files, paths, timelines.SUFFIXES)
    failed, done, kept = 0, 0, list[isogloss.Result]()
    # On a terminal, the results themselves show the progress.
    with progress_bars(not sys.stdout.isatty()) as progress:
        options: dict[str, Any] = f.given(flags, RunOptions) | {
            "only": split_labels(only, loaded.labels),
            "prior": parse_priors(prior, loaded.labels),
            "min_confidence": min_confidence,
            "channel": parse_channel(channel),
            "timeline": timeline or bool(timeline_files or (textgrids and turns)),
        }
        if live or raw:
            bare = (raw, sample_rate) if raw and sample_rate else None
            results = pipe.follow(
                loaded, sys.stdin.buffer, bare, live, error_rate=error_rate, **options
            )
        elif piped:
            results = pipe.identify_whole(loaded, sys.stdin.buffer, turns=turns, **options)
        else:
            results = isogloss.identify(loaded, corpus, turns=turns, progress=progress, **options)
        for done, result in enumerate(results, 1):
            failed += result.status == "error"
            if csv or grids or timeline_files:
                kept[0 if live else len(kept) :] = [result]
            if as_json:
                print_json(result.to_dict())
            else:
                print(*[table.header()] * (done == 1), table.row(result), sep="\n", flush=True)
    if csv:
        export.write_results_csv(csv, kept, loaded.labels)
    if grids:
        export.write_results_textgrids(grids, kept)
    if timeline_files:
        timelines.write_timelines(names, kept, loaded.labels)
    raise typer.Exit(2 if failed == done else 1 if failed else 0)
