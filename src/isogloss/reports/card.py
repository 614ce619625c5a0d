"""A model card for the Hugging Face hub: Markdown under a YAML header."""

from collections.abc import Iterator

import yaml

from isogloss import __version__
from isogloss.audio.survey import NARROW_RATE
from isogloss.core.errors import ModelError
from isogloss.core.keywords import StrPath
from isogloss.frontends.base import public_name
from isogloss.model.bundle import needs
from isogloss.model.model import Model
from isogloss.reports.summaries import METRIC_NAMES, guessing, size_of
from isogloss.reports.tables import Table, Value, markdown_text
from isogloss.reports.text import count, number
from isogloss.runtime.outputs import Kind, Output

CARD = Kind("a model card")

_USE = """\
With isogloss {version} or later, and this repository's name in place of `OWNER/NAME`:

```sh
isogloss identify hf://OWNER/NAME {example}
```

The `.isogloss` file holds its networks. Downloaded, it takes the place of `hf://OWNER/NAME` and \
works offline."""
_MISUSE = (
    "An answer describes how a recording sounds. It is no evidence of a person's origin, "
    "nationality or identity, and must not decide anything about them."
)
_CONDITIONS = (
    "It knows only its dialects, and the recording conditions of its training. Expect many more "
    "mistakes on other microphones or another style of speech, and measure it on your own "
    "recordings with `isogloss evaluate`."
)


def write_card(model: Model, path: StrPath, *, overwrite: bool = False) -> None:
    """Write a bundle's model card: its labels, data, figures, audit, limits and networks' licences.

    Args:
        model: From `bundle`, or a bundle that was loaded.
        path: The file. The hub shows the one that is called README.md.
        overwrite: Replace an existing file even if it is not a card as this wrote it.

    Examples:
        >>> isogloss.write_card(isogloss.bundle(model), "README.md")
    """
    text = card(model)
    with Output.file(CARD, path, overwrite).writing_file() as file:
        file.write_bytes(text.encode())


def card(model: Model) -> str:
    """The text of a bundle's card."""
    if model.networks is None:
        raise ModelError("A card describes a bundle. Make one first, with isogloss.bundle(model).")
    header = {
        "library_name": "isogloss",
        "pipeline_tag": "audio-classification" if model.sources.audio else "text-classification",
        "tags": ["dialect-identification", "accent-identification"],
    }
    systems = ", ".join(
        dict.fromkeys(f"{x.system.name} on {public_name(x.source.title)}" for x in model.parts)
    )
    example = "corpus.csv" if model.sources.streams else "recording.wav"
    licences = Table("licences", ["Network", "Licence"])
    for name, licence in model.networks.licences.items():
        licences.add(name, licence or "not known: ask its publisher")
    paragraphs = [
        f"---\n{yaml.safe_dump(header)}---",
        "# Dialect identification",
        f"This model tells which of {len(model.labels)} dialects or accents is spoken in a "
        f"recording. Its systems: {markdown_text(systems)}.",
        _USE.format(version=__version__, example=example),
        *(f"You also need {need}." for need in map(markdown_text, needs(model))),
        "## Labels and data",
        *_data(model),
        "## Accuracy",
        *_figures(model),
        "## Audit",
        _audit(model),
        "## Limits",
        "\n".join(f"- {limit}" for limit in _limits(model)),
        "## The networks' licences",
        licences.markdown() if licences.rows else "It uses no pretrained network.",
    ]
    return "\n\n".join(paragraph.rstrip() for paragraph in paragraphs) + "\n"


def _data(model: Model) -> Iterator[str]:
    record = model.record
    if model.imported:
        yield f"Its labels: {markdown_text(', '.join(model.labels))}."
        yield "The classifier was trained elsewhere. Its own card tells on what."
    else:
        timed = ["Speech, min"] if model.sources.audio else []
        sizes = Table("data", ["Dialect", "Speakers", "Recordings", *timed])
        for label, size in record.dialects.items():
            minutes = [round(size.speech_seconds / 60)] if timed else []
            sizes.add(label, size.speakers, size.recordings, *minutes)
        yield sizes.markdown()
        if record.without_speaker:
            yield (
                f"{count(record.without_speaker, 'recording')} had no speaker id, so the numbers "
                "of speakers are estimates."
            )
    for adaptation in record.adaptations:
        yield (
            f"It was then adapted on {count(adaptation.recordings, 'recording')}, "
            f"{adaptation.labelled:,} of them labelled."
        )


def _figures(model: Model) -> Iterator[str]:
    held_out = model.record.held_out
    if held_out is None:
        yield "It has not been measured."
        return
    basis = "On training speakers that were held out in turn"
    if held_out.speakers_from == "recordings":
        basis = "An upper bound, on training recordings that were held out in turn"
    when = ", before it was adapted" if model.record.adaptations else ""
    yield f"{basis}{when}: {size_of(held_out)}, with 95% intervals."
    metrics, chance = Table("metrics", ["Metric", "Value", "Guessing"]), guessing(held_out)
    for name, (heading, percent) in METRIC_NAMES.items():
        metrics.add(heading, Value(held_out.metrics[name], percent), chance.get(name, ""))
    yield metrics.markdown()
    recalls = Table("recalls", ["Dialect", "Recall, %"])
    for label, recall in held_out.recall.items():
        recalls.add(label, Value(recall))
    yield recalls.markdown()


def _audit(model: Model) -> str:
    question = "Do the pauses alone, and so the microphone or the room, give the dialect away?"
    if (check := model.record.channel) is None:
        return f"{question} That was not checked."
    verdict = f"{question} The verdict is **{check.verdict}**. {markdown_text(check.finding)}"
    if check.verdict == "confounded":
        verdict += " The figures above may be too good, and may not hold for other recordings."
    return verdict


def _limits(model: Model) -> Iterator[str]:
    yield _MISUSE
    yield _CONDITIONS
    other = model.record.other
    if model.open_set and other and other.left_out is not None:
        yield (
            f"With each dialect left out of training in turn, {number(other.left_out)}% of its "
            "recordings were called unknown. The rest got the nearest dialect that was known."
        )
    else:
        yield "A speaker of another dialect usually gets the nearest one that it knows."
    if not model.options.calibrate:
        yield "It is not calibrated: its probabilities only rank the dialects."
    if model.analysis.rate == NARROW_RATE:
        yield f"It hears only the telephone band, up to {NARROW_RATE // 2000} kHz."
    if any(part.system.reads == "tokens" for part in model.parts):
        yield "It holds hashes of n-grams, so a guessed phrase can be looked for in its training."
