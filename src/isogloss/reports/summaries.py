"""What `train`, `evaluate`, `compare`, `audit` and `info` print."""

import math
import textwrap
from collections.abc import Iterator
from functools import partial

from isogloss.auditing.audit import Audit
from isogloss.core.check import Check
from isogloss.core.errors import listing
from isogloss.core.text import printable
from isogloss.core.utterance import SpeakerBasis
from isogloss.corpus.corpus import speaker_basis
from isogloss.evaluation.breakdown import Group
from isogloss.evaluation.comparison import Comparison
from isogloss.evaluation.evaluate import Evaluation
from isogloss.evaluation.routing import Routing
from isogloss.frontends.sources import CHARACTERS_PER_SECOND
from isogloss.model.model import Model
from isogloss.model.record import AdaptationRecord
from isogloss.reports.eer_table import eer_table
from isogloss.reports.routing import STREAM_COLUMNS, advice, stream_table, threshold_table
from isogloss.reports.tables import Table, Value
from isogloss.reports.text import count, number, table, with_interval
from isogloss.stats.trials import DurationBand, Performance
from isogloss.systems.spec import Spec

# Each metric's heading, and whether it is shown as a percentage.
METRIC_NAMES = {
    "balanced_accuracy": ("Balanced accuracy, %", True),
    "accuracy": ("Accuracy, %", True),
    "macro_f1": ("Macro-F1, %", True),
    "eer": ("EER, %", True),
    "cavg": ("Cavg (LRE07)", False),
    "cllr": ("Cllr, bits", False),
    "ece": ("Calibration error", False),
}
_DETECTORS = {
    "neural": "A neural detector finds the speech, and tells the voices in a recording apart.",
    "energy": "Speech is found by its energy, and each recording counts as one voice.",
}
_TRANSPLANTED = (
    "The dialects were recorded in different ways, so each was also trained on in the others'\n"
    "channels. The model now leans far less on the microphone, but is not free of it."
)
_MOST_PAIRS = 10


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def speaker_count(amount: int, basis: SpeakerBasis) -> str:
    """Such as "18 speakers", or what stands in for them."""
    return {
        "ids": count(amount, "speaker"),
        "voices": f"about {count(amount, 'voice')}, inferred",
        "programmes": f"{count(amount, 'programme')}, by their ids",
        "recordings": "unknown speakers",
    }[basis]


def size_of(figures: Performance, cut: float | None = None) -> str:
    speakers = speaker_count(figures.speakers, figures.speakers_from)
    if cut:
        return f"{count(figures.recordings, 'piece')} of up to {cut:g} s from {speakers}"
    return f"{count(figures.recordings, 'recording')} of {speakers}"


def guessing(figures: Performance) -> dict[str, str]:
    """What knowing nothing scores, by the metric's name."""
    count = len(figures.labels)
    return {"balanced_accuracy": f"{100 / count:.1f}", "cllr": f"{math.log2(count):.3f}"}


def _metrics(figures: Performance, names: list[str]) -> str:
    chance = {name: f"guessing: {value}" for name, value in guessing(figures).items()}
    rows = []
    for name in names:
        heading, percent = METRIC_NAMES[name]
        rows.append([heading, with_interval(figures.metrics[name], percent), chance.get(name, "")])
    return table([*rows, ["Called unknown, %", number(figures.refused), ""]], "<<<")


def model_summary(model: Model, detailed: bool = False) -> str:
    record, held_out = model.record, model.record.held_out
    basis = held_out.speakers_from if held_out else "ids"
    people = {"voices": "Voices", "programmes": "Programmes"}.get(basis, "Speakers")
    rows: list[list[object]] = [["Dialect", people, "Recordings", "Speech, min", "Recall, %"]]
    for label, size in record.dialects.items():
        recall = number(held_out.recall[label].value) if held_out else ""
        rows.append(
            [label, size.speakers, size.recordings, f"{size.speech_seconds / 60:.1f}", recall]
        )
    if not model.sources.audio:
        rows = [[*row[:3], row[4]] for row in rows]
    systems = [_system(model, i, detailed) for i in range(len(model.parts))]
    rate, window, detector = model.analysis
    if model.sources.audio:
        analysis = f"Audio is analysed at {rate // 1000} kHz, in windows of about {window} s."
        systems = [analysis, _DETECTORS[detector], *systems]
    notes = [record.left_out.describe()]
    if record.skipped:
        notes.append(
            f"{count(record.skipped, 'row')} skipped, {record.unreadable} of them unreadable."
        )
    if record.without_speaker:
        nameless = f"{count(record.without_speaker, 'recording')} had no speaker id"
        risk = {"voices": "", "programmes": " programmes"}.get(basis, " of them")
        notes.append(
            f"{nameless}: these figures are too good if anyone speaks in several{risk}."
            if risk
            else f"{nameless}, and were grouped by voice."
        )
    if record.transplanted:
        notes.append(_TRANSPLANTED)
    if not model.options.calibrate:
        notes.append("Not calibrated: its probabilities only rank the dialects.")
    heading = "On held-out training speakers"
    if basis == "recordings":
        heading = "An upper bound, on held-out recordings"
    estimate = held_out and (
        f"{heading} ({size_of(held_out)}; 95% intervals):\n"
        + _metrics(held_out, list(METRIC_NAMES) if detailed else ["balanced_accuracy", "cllr"])
    )
    return _paragraphs(
        table(rows),
        "\n".join(systems),
        estimate or "",
        _other(model),
        _check("channel", record.channel) if record.channel else "",
        "\n".join(filter(None, notes)),
        *map(adaptation_summary, record.adaptations),
    )


def _other(model: Model) -> str:
    record = model.record.other
    if record is None or model.open_set is None:
        return "It cannot tell that speech is in none of its dialects: it had no example of that."
    rows = [["Their prior, %", number(model.open_set.prior)]]
    if record.left_out is not None:
        rows.append(["Called unknown, % of each dialect left out in turn", number(record.left_out)])
    if record.set_aside is not None:
        aside = count(record.set_aside_recordings, "recording")
        rows.append([f"Called unknown, % of {aside} set aside", number(record.set_aside)])
    return f"Dialects that it never heard:\n{table(rows)}"


def _check(name: str, check: Check) -> str:
    verdict = check.verdict if check.verdict in ("clear", "untestable") else check.verdict.upper()
    wrap = partial(textwrap.wrap, width=96, break_on_hyphens=False)
    lines = [
        *wrap(printable(check.finding)),
        *listing(map(printable, check.items), 5).splitlines()[1:],
        *wrap(printable(check.remedy and f"Remedy: {check.remedy}")),
    ]
    return "\n    ".join([f"{name.replace('_', ' ').capitalize()}: {verdict}", *lines])


def audit_summary(audit: Audit) -> str:
    checks = audit.checks
    failed = [name for name, check in checks.items() if check.verdict in ("confounded", "problem")]
    verdict = f"Needs attention: {', '.join(failed)}." if failed else "No check found a fault."
    if untested := [name for name, check in checks.items() if check.verdict == "untestable"]:
        verdict += f" Could not be tested: {', '.join(untested)}."
    return _paragraphs(
        "\n".join(map(_check, checks, checks.values(), strict=True)), verdict.replace("_", " ")
    )


def _system(model: Model, index: int, detailed: bool) -> str:
    part, sweep = model.parts[index], model.record.sweeps[index]
    spec, swept = Spec.of(part.system, part.source), part.system.swept
    values = spec.values()
    text = f"{spec.name} on {spec.input_title}"
    if "order" in values:
        text += f", up to order {values['order']}"
    if swept and len(sweep) > 1:
        text += f", {swept}={values[swept]:g} chosen on held-out speakers"
    if model.calibration.weights[index] == 0:
        text += "; it added nothing, and has no weight"
    elif model.calibration.weights[index] < 0:
        text += "; it hears the channel, and is subtracted"
    lines = [printable(text)]
    if detailed:
        lines.append(printable(" ".join(f"{key}={value}" for key, value in values.items())))
        if part.source.weights:
            lines.append(printable(f"weights: SHA-256 {part.source.weights}"))
        if part.source.commit:
            lines.append(printable(f"commit: {part.source.commit}"))
        if len(sweep) > 1:
            rows = [
                [str(swept), *(f"{point.value:g}" for point in sweep)],
                ["balanced accuracy, %", *(number(point.balanced_accuracy) for point in sweep)],
                ["Cllr, bits", *(number(point.cllr, False) for point in sweep)],
            ]
            lines += table(rows).splitlines()
    return "\n    ".join(lines)


def adaptation_summary(record: AdaptationRecord) -> str:
    shares = ", ".join(f"{printable(k)} {100 * v:.0f}%" for k, v in record.shares.items())
    return (
        f"Adapted on {count(record.recordings, 'recording')}, {record.labelled} of them labelled."
        f"\nEstimated share of their speakers: {shares}."
        f"\nLog-likelihoods were shifted, and scaled by {record.scale:.2f}."
        f"\n{record.left_out.describe()}"
    ).rstrip()


def evaluation_summary(evaluation: Evaluation) -> str:
    figures = evaluation.figures
    confusion: list[list[object]] = [["True \\ answer", *figures.labels, "Recall, %"]]
    digits = int(evaluation.trials.by_speaker)
    for label, cells in zip(figures.labels, evaluation.trials.confusion(), strict=True):
        if label in figures.recall:
            row = (f"{cell:.{digits}f}" for cell in cells)
            confusion.append([label, *row, with_interval(figures.recall[label])])
    durations: list[list[object]] = [["Speech", "Recordings", "Balanced accuracy, %", "Cllr, bits"]]
    for band in figures.by_duration:
        estimates = with_interval(band.balanced_accuracy), with_interval(band.cllr, False)
        durations.append([band_name(band), band.recordings, *estimates])
    return _paragraphs(
        f"{size_of(figures, evaluation.cut)}, with 95% intervals over speakers:\n"
        + _metrics(figures, list(METRIC_NAMES)),
        table(confusion),
        table(durations) if figures.by_duration else "",
        *(table([own.header, *own.rows]) for own in group_tables(evaluation.by)),
        _routing(evaluation.routing),
        "\n".join(map(printable, notices(evaluation))),
    )


def _routing(routing: Routing) -> str:
    whole, streams = threshold_table(routing), stream_table(routing)
    # On two lines, or the headings would be twice as wide as their figures.
    above, below = zip(*(name.split(" ", 1) for name in streams.header), strict=True)
    replayed = f"Replayed as streams. {STREAM_COLUMNS}"
    return _paragraphs(
        f"Routing whole recordings:\n{table([whole.header, *whole.rows])}",
        f"{textwrap.fill(replayed, 96)}\n{table([above, below, *streams.rows])}"
        if streams.rows
        else "",
        "\n".join(textwrap.fill(x, 96, break_on_hyphens=False) for x in advice(routing)),
    )


def group_tables(by: dict[str, dict[str, Group]]) -> Iterator[Table]:
    """A table for each column that the figures are broken down by."""
    header = ["Recordings", "Speakers", "Balanced accuracy, %", "Cllr, bits"]
    for place, (column, groups) in enumerate(by.items(), 1):
        own = Table(f"by-{place}", [column, *header])
        for name, x in groups.items():
            own.add(
                name, x.recordings, x.speakers, Value(x.balanced_accuracy), Value(x.cllr, False)
            )
        yield own


def band_name(band: DurationBand) -> str:
    return (
        f"{band.shortest:g} to {band.longest:g} s" if band.longest else f"over {band.shortest:g} s"
    )


def notices(outcome: Evaluation | Comparison) -> list[str]:
    """What a reader must know to take the figures rightly."""
    found = list(outcome.notes)
    trials = [outcome.trials] if isinstance(outcome, Evaluation) else outcome.trials.values()
    if any(own.by_speaker for own in trials):
        found.append(
            "Each speaker counts once, however much they say, in the confusion matrix too."
        )
    if outcome.skipped:
        found.append(f"{count(len(outcome.skipped), 'row')} could not be used.")
    if (basis := speaker_basis(outcome.utterances)) == "recordings":
        found.append("Without speaker ids, each recording counts as a speaker.")
        if isinstance(outcome, Comparison) and "folds" in outcome.protocol:
            found.append("One person may be in several folds, so each figure is an upper bound.")
    elif basis != "ids":
        found.append(f"Without speaker ids, inferred {basis} count as the speakers.")
    if not any(u.path for u in outcome.utterances):
        found.append(
            f"There is no audio: {CHARACTERS_PER_SECOND} characters of tokens count as a second."
        )
    if isinstance(outcome, Evaluation):
        found += [
            f"{label} is not a candidate, and is left out. Of its "
            f"{count(each.recordings, 'recording')}, {number(each.refused)}% were called unknown, "
            f"and {number(each.confident)}% got a dialect at over 0.9."
            for label, each in outcome.outsiders.items()
        ]
        if outcome.open_set_cavg:
            cost = with_interval(outcome.open_set_cavg, False)
            found.append(f"Counting those, the open-set Cavg (LRE07) is {cost}.")
        if outcome.channel and outcome.channel.verdict == "confounded":
            found.append(
                "In training, the pauses alone gave the dialect away. If this test was recorded in "
                "the same way, its figures may be too good."
            )
    return found


def comparison_summary(comparison: Comparison) -> str:
    place = {title: i for i, title in enumerate(comparison.figures, 1)}
    clear = [difference for difference in comparison.differences if difference.exceeds_noise]
    rows: list[list[object]] = [
        ["", "System", "Balanced accuracy, %", "EER, %", "Cavg", "Cllr", "Beaten by"]
    ]
    for title, figures in comparison.figures.items():
        others = (
            number(figures.metrics[m].value, METRIC_NAMES[m][1]) for m in ("eer", "cavg", "cllr")
        )
        better = ", ".join(map(str, sorted(place[d.first] for d in clear if d.second == title)))
        accuracy = with_interval(figures.metrics["balanced_accuracy"])
        rows.append([place[title], title, accuracy, *others, better or "none"])
    pairs = [
        [
            f"{place[d.first]} over {place[d.second]}",
            with_interval(d.balanced_accuracy),
            "exceeds speaker noise" if d.exceeds_noise else "within speaker noise",
        ]
        for d in comparison.differences
    ]
    sizes = list(next(iter(comparison.learning_curve.values()), ()))
    curve: list[list[object]] = [["Balanced accuracy by training speakers a dialect", *sizes]]
    curve += [
        [t, *(number(x.value) for x in own.values())]
        for t, own in comparison.learning_curve.items()
    ]
    size = size_of(next(iter(comparison.figures.values())), comparison.cut)
    if comparison.raw_eers:
        heading = f"EER, %, of each dialect's raw score: {size}, on {comparison.protocol}."
        return _paragraphs(heading, table(eer_table(comparison)))
    return _paragraphs(
        f"{size}, on {comparison.protocol}, with 95% intervals over speakers:",
        table(rows, "><>>>><"),
        "Beaten by: the systems whose lead in balanced accuracy exceeds speaker noise."
        if pairs
        else "",
        table(pairs, "<><") if 0 < len(pairs) <= _MOST_PAIRS else "",
        table(curve) if comparison.learning_curve else "",
        *(
            f"{printable(title)}:\n{table([own.header, *own.rows])}"
            for title, by in comparison.by.items()
            for own in group_tables(by)
        ),
        "\n".join(map(printable, notices(comparison))),
    )
