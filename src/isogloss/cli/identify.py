"""`isogloss identify`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.terminal import READER_GONE, progress_bars, show, show_json
from isogloss.core.errors import OptionError
from isogloss.core.labels import parse_priors, split_labels
from isogloss.core.options import CorpusOptions, RunOptions, VoiceOptions
from isogloss.core.utterance import parse_channel


@f.with_flags(VoiceOptions, CorpusOptions, RunOptions)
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
            metavar="A=0.7",
            help="How likely a dialect is beforehand; by default, equal. other=0.1 is for speech "
            "in none of them.",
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
    live: Annotated[
        bool, typer.Option("--live", help="For a pipe: print results while the audio arrives.")
    ] = False,
    error_rate: Annotated[
        float | None,
        typer.Option(
            help="With --live, how often a committed answer may be wrong.  [default: 0.05]"
        ),
    ] = None,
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
    annotate: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Also write a copy of each recording's TextGrid or ELAN file, with the answers as "
            "a new tier.",
        ),
    ] = None,
    per_speaker: f.PerSpeaker = False,
    until_sure: Annotated[
        bool,
        typer.Option(
            "--until-sure",
            help="Sample across a long recording, and stop once more would not change the answer.",
        ),
    ] = False,
    encoder: f.Encoder = None,
    overwrite: f.Overwrite = False,
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Tell the dialect of each recording."""
    from isogloss.corpus import load_inputs
    from isogloss.model import pipe
    from isogloss.reports import export
    from isogloss.reports.annotated import AnnotatedCopies
    from isogloss.reports.results import ResultTable
    from isogloss.runtime.outputs import Output, note_inputs

    turns, voices = flags["turns"], flags["voices"]
    piped = Path(pipe.NAME) in inputs
    if (piped and len(inputs) > 1) or (not piped and (live or raw)):
        raise OptionError("A pipe is read alone, and --live and --raw need one: give just -.")
    if bool(raw) != bool(sample_rate) or (turns and (live or raw)):
        raise OptionError("--raw and --sample-rate go together, and --turns needs a whole file.")
    if not live:
        f.refuse_unused("is for --live", error_rate=error_rate)
    if per_speaker:
        placed = {"textgrids": textgrids, "annotate": annotate, "timeline_files": timeline_files}
        f.refuse_unused("is for recordings, and cannot go with --per-speaker", **placed)
    if piped:
        f.refuse_unused("is for files, not for a pipe", annotate=annotate, per_speaker=per_speaker)
        f.refuse_unused("is for files, not for a pipe", until_sure=until_sure)
        f.refuse_unused("is for files, not for a pipe", **f.given(flags, CorpusOptions))
    loaded = isogloss.load_model(model, encoder)
    corpus = load_inputs(pipe.UTTERANCE if piped else inputs, **f.given(flags, CorpusOptions))
    wide = bool(turns or timeline or timeline_files or voices == "each")
    table = ResultTable([(per_speaker and u.speaker) or u.id for u in corpus], loaded.labels, wide)
    paths = [utterance.path for utterance in corpus]
    note_inputs(filter(None, [turns]))
    note_inputs([sys.stdin.fileno()] if piped else [])
    answers = csv and Output.file(export.ANSWERS, csv, overwrite)
    grids = charts = None
    if textgrids and textgrids != timeline_files:  # which has the TextGrids too
        grids = export.RecordingFiles(export.TEXTGRIDS, textgrids, paths, (), overwrite)
    if timeline_files:
        from isogloss.reports.timelines import SUFFIXES, TIMELINES, write_timelines

        charts = export.RecordingFiles(TIMELINES, timeline_files, paths, SUFFIXES, overwrite)
    copies = annotate and AnnotatedCopies(annotate, paths, flags["encoding"], overwrite)
    writes_files = bool(answers or grids or charts or copies)
    failed, done, kept = 0, 0, list[isogloss.Result]()
    with progress_bars(streaming=True) as progress:
        options: dict[str, Any] = f.given(flags, RunOptions) | {
            "only": split_labels(only, loaded.labels),
            "prior": parse_priors(prior, loaded.labels),
            "min_confidence": min_confidence,
            "channel": parse_channel(channel),
            "timeline": timeline
            or bool(timeline_files or ((textgrids or annotate) and (turns or voices == "each"))),
            "voices": voices,
        }
        if live or raw:
            bare = (raw, sample_rate) if raw and sample_rate else None
            options["error_rate"] = 0.05 if error_rate is None else error_rate
            results = pipe.follow(loaded, sys.stdin.buffer, bare, live, **options)
        elif piped:
            results = pipe.identify_whole(loaded, sys.stdin.buffer, turns=turns, **options)
        else:
            options |= {"per_speaker": per_speaker, "until_sure": until_sure}
            results = isogloss.identify(loaded, corpus, turns=turns, progress=progress, **options)
        for done, result in enumerate(results, 1):
            failed += result.status == "error"
            if live:
                kept = [x for x in kept if x.channel != result.channel] + [result]  # the latest
            elif writes_files:
                kept.append(result)
            if as_json:
                shown = show_json(result.to_dict())
            else:
                header = f"{table.header()}\n" if done == 1 else ""
                shown = show(header + table.row(result))
            if not shown and not writes_files:
                raise typer.Exit(READER_GONE)
    if failed == done:
        raise typer.Exit(2)  # before an earlier output is replaced by nothing
    with ExitStack() as outputs:  # none takes its place until all are written
        if answers:
            path = outputs.enter_context(answers.writing_file())
            export.write_csv(path, export.result_rows(kept, loaded.labels))
        if grids:
            export.write_results_textgrids(outputs.enter_context(grids.writing()), kept)
        if copies:
            copies.write(outputs.enter_context(copies.files.writing()), kept)
        if charts:
            write_timelines(outputs.enter_context(charts.writing()), kept, loaded.labels)
    raise typer.Exit(bool(failed))
