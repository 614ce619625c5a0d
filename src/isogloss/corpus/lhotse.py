"""Lhotse manifests: cuts, or supervisions with their recordings."""

import math
from collections.abc import Iterator
from pathlib import Path

from isogloss.core.errors import CorpusError, unknown
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import cells
from isogloss.corpus.commands import file_of_command
from isogloss.corpus.paths import recipe_folder, resolve_paths
from isogloss.corpus.reading import current
from isogloss.corpus.records import Record, as_text, mentions, read_records
from isogloss.corpus.splits import files_of_split

NAME = "Lhotse manifests"
OPTIONS = ("dialect_column", "speaker_column", "split")
_LABEL_KEYS = ("dialect", "accent", "accents", "variant", "language")
_OWN_KEYS = ("id", "recording_id", "start", "duration", "channel", "gender")


def recognises(path: Path) -> bool:
    return bool(_manifests(path)) if path.is_dir() else mentions(path, "recording_id", "sources")


def _manifests(folder: Path) -> list[Path]:
    """A folder's cuts repeat its supervisions, so only one kind is read."""
    for kind in ("cuts", "supervisions"):
        if found := [path for path in sorted(folder.glob(f"*{kind}*.json*")) if recognises(path)]:
            return found
    return []


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    manifests = files_of_split(path, _manifests, options.split)
    return [utterance for manifest in manifests for utterance in _read_one(manifest, options)]


def _read_one(path: Path, options: CorpusOptions) -> list[Utterance]:
    partner = path.with_name(path.name.replace("recordings", "supervisions"))
    path = partner if partner.exists() else path
    records = read_records(path, options.encoding)
    recordings = {}
    if any("recording_id" in record for record in records):
        partner = path.with_name(path.name.replace("supervisions", "recordings"))
        if partner == path or not partner.exists():
            raise CorpusError(
                f"{path} holds supervisions. Their recordings must lie beside it, in a file of "
                "the same name with `recordings` for `supervisions`."
            )
        recordings = {as_text(r.get("id")): r for r in read_records(partner, options.encoding)}

    found = []
    for number, record in enumerate(records, 1):
        try:
            found += list(_spans(record, recordings)) if record else []
        except (LookupError, TypeError, AttributeError, OverflowError) as error:
            raise CorpusError(f"{path}, row {number}: incomplete ({error!r}).") from None
        except ValueError as error:
            raise CorpusError(f"{path}, row {number}: {error}.") from None
    # One field labels the whole corpus: a language must not stand in for a missing accent.
    used = (key for key in _LABEL_KEYS if any(fields.get(key) for _, fields in found))
    label, speaker = options.dialect_column or next(used, ""), options.speaker_column or "speaker"
    present = dict.fromkeys(
        key for _, fields in found for key, x in fields.items() if isinstance(x, str | int | float)
    )
    for name in {options.dialect_column, options.speaker_column} - {None, *present}:
        raise CorpusError(f"{path}: {unknown('field', str(name), present)}")
    others = [key for key in present if key not in (label, speaker, *_OWN_KEYS)]
    reading = current()
    reading.roles |= {
        x: f"the field {key}"
        for x, key in (("dialect", label), ("speaker", speaker))
        if key in present
    }
    reading.unused |= dict.fromkeys(others)
    names = [utterance.path for utterance, _ in found]
    files = resolve_paths(names, recipe_folder(names, path.parent))
    return [
        utterance._replace(
            path=file,
            dialect=as_text(fields.get(label)).strip() or None,
            speaker=as_text(fields.get(speaker)).strip() or None,
            gender=cells.gender(as_text(fields.get("gender"))),
            columns=tuple((key, as_text(fields.get(key))) for key in others),
        )
        for (utterance, fields), file in zip(found, files, strict=True)
    ]


def _spans(record: Record, recordings: dict[str, Record]) -> Iterator[tuple[Utterance, Record]]:
    """Each supervised span, with the fields that describe it."""
    if "recording_id" in record:
        if as_text(record["recording_id"]) not in recordings:
            raise ValueError(f"there is no recording {record['recording_id']!r}")
        recording, origin, limit = recordings[as_text(record["recording_id"])], 0.0, float("inf")
        supervisions, side = [record], 0
    elif "sources" in record:
        recording, origin, limit = record, 0.0, float(record["duration"])
        supervisions, side = [], record["sources"][0]["channels"]
    elif "recording" in record:
        recording = record["recording"]
        origin, limit = float(record["start"]), float(record["duration"])
        supervisions, side = record.get("supervisions") or [], record.get("channel", 0)
    else:
        raise ValueError(
            f"a {record.get('type', 'cut')} without a recording of its own cannot be read"
        )
    if changes := {step["name"] for step in recording.get("transforms") or []} - {"Resample"}:
        raise ValueError(
            f"the recording is altered by {', '.join(sorted(changes))}: use the original"
        )
    for supervision in supervisions or [{"id": record["id"], "start": 0, "duration": limit}]:
        first, duration = float(supervision["start"]), float(supervision["duration"])
        if math.isnan(origin + limit + first + duration):
            raise ValueError("a start or a duration is NaN")
        start = round(origin + max(0.0, first), 6)
        end = round(origin + min(limit, first + duration), 6)
        cells.check_span(start, end)
        file, channel = _source(recording, supervision.get("channel", side))
        utterance = Utterance(
            as_text(supervision["id"]), file, start=start, end=end, channel=channel
        )
        yield (
            utterance,
            {**supervision, **(record.get("custom") or {}), **(supervision.get("custom") or {})},
        )


def _source(recording: Record, wanted: int | list[int]) -> tuple[str, int | None]:
    """The file that holds these channels, and which of its own to read; None for all."""
    channels = wanted if isinstance(wanted, list) else [wanted]
    source = next((s for s in recording["sources"] if set(channels) <= set(s["channels"])), None)
    if source is None:
        raise ValueError(f"no single file holds channel {wanted}")
    if source["type"] not in ("file", "command"):
        raise ValueError(f"audio of type {source['type']!r} cannot be read: export it to files")
    file, side = str(source["source"]), None
    if source["type"] == "command":
        file, side = file_of_command(source["source"])
    if len(channels) == 1 < len(source["channels"]):
        side = source["channels"].index(channels[0])
    return file, side
