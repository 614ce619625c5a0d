"""Small corpora in the layouts of published ones: 3 dialects, 4 speakers each, 3 takes each."""

import csv
from itertools import product

DIALECTS = ("coast", "hills", "isles")
PEOPLE = [(DIALECTS[n // 4], n + 1) for n in range(12)]
TAKES = [(dialect, speaker, take) for (dialect, speaker), take in product(PEOPLE, range(3))]


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"RIFF\0\0\0\0")


def lay_out(root, name):
    touch(root, [name(*take) for take in TAKES])


def table(path, header, rows, separator=","):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        lines = [header.split(","), *rows] if header else rows
        csv.writer(file, delimiter=separator, lineterminator="\n").writerows(lines)
    return path


def elan(path, tiers):
    """As programs other than ELAN write it, without a schema's location."""
    spans = [(name, *span) for name, own in tiers.items() for span in own]
    slots = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{2 * i + j}" TIME_VALUE="{round(1000 * time)}"/>'
        for i, span in enumerate(spans)
        for j, time in enumerate(span[1:3])
    )
    body = "".join(
        f'<TIER LINGUISTIC_TYPE_REF="u" TIER_ID="{name}">'
        + "".join(
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{i}" TIME_SLOT_REF1="t{2 * i}" '
            f'TIME_SLOT_REF2="t{2 * i + 1}"><ANNOTATION_VALUE>{span[3]}</ANNOTATION_VALUE>'
            "</ALIGNABLE_ANNOTATION></ANNOTATION>"
            for i, span in enumerate(spans)
            if span[0] == name
        )
        + "</TIER>"
        for name in tiers
    )
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?><ANNOTATION_DOCUMENT AUTHOR="" DATE="2020-01-01" '
        'FORMAT="3.0" VERSION="3.0"><HEADER TIME_UNITS="milliseconds"><MEDIA_DESCRIPTOR '
        'MEDIA_URL="file:talk.wav" RELATIVE_MEDIA_URL="./talk.wav" MIME_TYPE="audio/x-wav"/>'
        f"</HEADER><TIME_ORDER>{slots}</TIME_ORDER>{body}"
        '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="u" TIME_ALIGNABLE="true"/></ANNOTATION_DOCUMENT>',
        "utf-8",
    )
