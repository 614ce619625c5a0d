"""ELAN files, through pympi."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isogloss.core.errors import CorpusError
from isogloss.core.utterance import Interval
from isogloss.corpus.text import check_size
from isogloss.runtime.outputs import note_inputs

UNWRITTEN = "<speech>"  # the text of an annotation that only marks a stretch
SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"


def open_elan(path: Path) -> Any:
    """The file as a `pympi.Eaf`."""
    from pympi.Elan import Eaf, parse_eaf

    note_inputs([path])
    check_size(path, path.stat().st_size)
    eaf = Eaf()
    eaf.remove_tier("default")
    eaf.properties.clear()
    eaf.adocument[SCHEMA] = ""  # pympi needs it, and programs other than ELAN leave it out
    try:
        parse_eaf(str(path), eaf, suppress_version_warning=True)
    except Exception as error:  # pympi raises the base class, and passes on any other
        raise CorpusError(f"{path} is not an ELAN file: {error}") from error
    if not eaf.tiers:
        raise CorpusError(f"{path} is not an ELAN file with tiers.")
    return eaf


def media_offset(eaf: Any) -> float:
    """The seconds into the recording at which the annotations' clock starts."""
    media = sorted(eaf.media_descriptors, key=lambda x: "audio" not in x.get("MIME_TYPE", ""))
    return float(media[0].get("TIME_ORIGIN") or 0) / 1000 if media else 0.0


def read_elan(path: Path) -> list[tuple[str, list[Interval]]]:
    """The tiers that have annotations with times of their own, in seconds into the recording."""
    eaf = open_elan(path)

    def intervals(name: str) -> Iterator[Interval]:
        (aligned, references, *_), offset = eaf.tiers[name], media_offset(eaf)
        # A reference has its parent's times, which are its own only if it has no siblings.
        parents = {parent for parent, *_ in references.values()}
        if aligned or len(parents) == len(references):
            for start, end, text, *_ in eaf.get_annotation_data_for_tier(name):
                if start is not None and end is not None:
                    yield Interval(offset + start / 1000, offset + end / 1000, text or UNWRITTEN)

    try:
        return [(name, own) for name in eaf.get_tier_names() if (own := sorted(intervals(name)))]
    except (KeyError, ValueError, RecursionError) as error:
        raise CorpusError(f"{path} refers to something that it lacks: {error}") from error
