"""Answers as new tiers in copies of the user's own TextGrids and ELAN files."""

import os
import re
from collections.abc import Container, Mapping, Sequence
from itertools import count
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from isogloss.core.result import Result
from isogloss.core.text import printable
from isogloss.core.utterance import Interval
from isogloss.corpus.elan import SCHEMA, media_offset, open_elan
from isogloss.corpus.textgrid import annotations_of, read_tiers
from isogloss.reports.export import RecordingFiles, answer_tiers, write_textgrid
from isogloss.runtime.outputs import Kind

_ANNOTATED = Kind("an annotated copy")
_NUMBERED = re.compile(r"(?:a|ts)([0-9]{1,12})")
_TYPE = "isogloss"  # ELAN's linguistic type of the new tiers


class AnnotatedCopies:
    """An output with a copy of each recording's annotation, or else a new TextGrid."""

    def __init__(
        self, folder: Path, recordings: Sequence[str], encoding: str | None, overwrite: bool
    ) -> None:
        """The originals are read at once, so that a fault in one shows before the long work."""
        self._folder, self._encoding, self._originals = folder, encoding, annotations_of(recordings)
        for original in self._originals.values():
            read_tiers(original, encoding)
        suffixes = {
            name: ".eaf" for name, x in self._originals.items() if x.suffix.lower() == ".eaf"
        }
        self.files = RecordingFiles(_ANNOTATED, folder, recordings, (), overwrite, suffixes)

    def write(self, paths: Mapping[str, Path], results: Sequence[Result]) -> None:
        for recording, tiers in answer_tiers(results).items():
            original, path = self._originals.get(recording), paths[recording]
            if original and path.suffix == ".eaf":
                self._write_elan(original, path, tiers)
                continue
            merged: dict[str, list[Interval]] = {}
            own = read_tiers(original, self._encoding, points=True) if original else []
            for name, intervals in (*own, *tiers.items()):
                merged[_unused(name, merged)] = intervals
            write_textgrid(path, merged)

    def _write_elan(self, original: Path, path: Path, tiers: Mapping[str, list[Interval]]) -> None:
        """As XML, since pympi cannot write every file that it reads."""
        offset, tree = media_offset(open_elan(original)), ElementTree.parse(original)
        root = tree.getroot()
        ids = {value for element in root.iter() for value in element.attrib.values()}
        # ELAN numbers new ones from the highest.
        numbers = count(1 + max((int(x[1]) for x in map(_NUMBERED.fullmatch, ids) if x), default=0))
        names, kind = {str(x.get("TIER_ID")) for x in root.iter("TIER")}, _unused(_TYPE, ids)
        (order,), added = root.findall("TIME_ORDER"), []
        for name, intervals in tiers.items():
            added.append(
                tier := Element(
                    "TIER", LINGUISTIC_TYPE_REF=kind, TIER_ID=_unused(printable(name), names)
                )
            )
            for *span, text in intervals:
                first, last = (max(0, round((x - offset) * 1000)) for x in span)
                if first < last:
                    slots = {f"TIME_SLOT_REF{i}": f"ts{next(numbers)}" for i in (1, 2)}
                    for slot, time in zip(slots.values(), (first, last), strict=True):
                        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(time))
                    own = SubElement(
                        SubElement(tier, "ANNOTATION"),
                        "ALIGNABLE_ANNOTATION",
                        slots,
                        ANNOTATION_ID=f"a{next(numbers)}",
                    )
                    SubElement(own, "ANNOTATION_VALUE").text = printable(text)
        # The schema wants the types straight after the tiers.
        place = 1 + max(i for i, element in enumerate(root) if element.tag == "TIER")
        root[place:place] = [
            *added,
            Element("LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=kind, TIME_ALIGNABLE="true"),
        ]
        for element in root.iterfind("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']"):
            element.text = str(next(numbers))
        # ELAN must still find the recording from the copy's folder.
        for element in root.iterfind("HEADER/MEDIA_DESCRIPTOR[@RELATIVE_MEDIA_URL]"):
            moved = os.path.relpath(
                original.parent / element.attrib["RELATIVE_MEDIA_URL"], self._folder
            )
            element.set("RELATIVE_MEDIA_URL", Path(moved).as_posix())
        root.attrib.setdefault(SCHEMA, "http://www.mpi.nl/tools/elan/EAFv3.0.xsd")
        tree.write(path, "UTF-8", xml_declaration=True)


def _unused(name: str, taken: Container[str]) -> str:
    numbered = (f"{name} {number}" for number in range(2, 1 << 30))
    return name if name not in taken else next(x for x in numbered if x not in taken)
