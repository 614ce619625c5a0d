"""Files of tokens: a line for each utterance, HTK master label files, and CTM."""

import logging
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from isogloss.core.errors import CorpusError, listing
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import STREAM_NAME, Stream, Utterance
from isogloss.corpus import cells
from isogloss.corpus.ids import check_unambiguous
from isogloss.corpus.text import read_text

log = logging.getLogger("isogloss")

_TIMED = (".mlf", ".ctm")
_HTK_TICKS = 10_000_000  # in a second


class Transcript(NamedTuple):
    id: str
    stream: Stream
    channel: int | None = None  # only where a CTM has several for this id


def split_name(path: Path) -> tuple[str, str | None]:
    """EGY.phones, EGY.phones.txt and EGY.phones.ctm all give ("EGY", "phones")."""
    wrapped = path.suffix.lower() in (".txt", *_TIMED)
    stem, dot, kind = (path.stem if wrapped else path.name).rpartition(".")
    if STREAM_NAME.fullmatch(kind.lower()) and (dot or wrapped):
        return stem, kind.lower()
    return path.stem, "tokens" if path.suffix.lower() in _TIMED else None


def read_transcripts(path: Path, name: str, encoding: str | None) -> list[Transcript]:
    lines = read_text(path, encoding).split("\n")
    number = 0

    def numbered() -> Iterator[list[str]]:
        nonlocal number
        for number, line in enumerate(lines, 1):  # noqa: B007  (for the message below)
            if fields := line.split():
                yield fields

    is_mlf = path.suffix.lower() == ".mlf" or next(numbered(), None) == ["#!MLF!#"]
    try:
        if is_mlf:
            return list(_mlf(numbered(), name))
        if path.suffix.lower() == ".ctm":
            return list(_ctm(numbered(), name))
    except ValueError as error:
        raise CorpusError(f"{path}, line {number}: {error}.") from None
    return [Transcript(fields[0], Stream(name, " ".join(fields[1:]))) for fields in numbered()]


def _mlf(lines: Iterator[list[str]], name: str) -> Iterator[Transcript]:
    for fields in lines:
        if fields == ["#!MLF!#"]:  # also where two files were joined
            continue
        pattern = re.fullmatch(r'"([^"]+)"', " ".join(fields))
        stem = PurePosixPath(pattern[1].replace("\\", "/")).stem if pattern else "*"
        if set(stem) & set("*?"):
            raise ValueError('expected one utterance\'s name, such as "*/utt1.lab"')
        tokens, times, alternative = [], [], False
        while (label := next(lines, None)) != ["."]:
            if label is None or re.fullmatch(r'".+\.\w+"', " ".join(label)):
                raise ValueError(f"the labels of {stem} do not end with a line that holds a dot")
            if alternative := alternative or label == ["///"]:
                continue
            ticks = [float(x) / _HTK_TICKS for x in label[:-1][:2] if x.isascii() and x.isdigit()]
            ticks = ticks if label[0].isdigit() else []
            if max(ticks, default=0) >= cells.MAX_SECONDS:
                raise ValueError("a time is too large: HTK counts in units of 100 ns")
            tokens.append(_htk_name(label[len(ticks)]))
            times += [(ticks[0], ticks[1])] if len(ticks) == 2 else []
        timed = tuple(times) if len(times) == len(tokens) else None
        yield Transcript(stem, Stream(name, " ".join(tokens), timed))


def _htk_name(text: str) -> str:
    """HTK quotes odd names, and writes bytes outside ASCII in octal."""
    if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    if "\\" not in text:
        return text
    escape = re.compile(rb"\\([0-3][0-7]{2}|[\\\"'])")
    raw = escape.sub(lambda m: bytes([int(m[1], 8)]) if m[1].isdigit() else m[1], text.encode())
    return raw.decode(errors="backslashreplace")


def _ctm(lines: Iterator[list[str]], name: str) -> Iterator[Transcript]:
    found: dict[str, dict[str, list[tuple[float, float, str]]]] = defaultdict(dict)
    alternative = False
    for fields in lines:
        if fields[0].startswith(";;"):
            continue
        if len(fields) < 5:
            raise ValueError("expected: file channel start duration token")
        if fields[4] in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            alternative = fields[4] == "<ALT>"
        elif not alternative:
            start, duration = map(cells.required_seconds, fields[2:4])
            own = found[fields[0]].setdefault(fields[1], [])
            own.append((start, round(start + duration, 6), fields[4]))
    for file, sides in found.items():
        for place, side in enumerate(sorted(sides)):
            tokens = sorted(sides[side], key=lambda token: token[0])
            stream = Stream(name, " ".join(x[2] for x in tokens), tuple(x[:2] for x in tokens))
            yield Transcript(file, stream, place if len(sides) > 1 else None)


def attach(utterances: list[Utterance], options: CorpusOptions) -> list[Utterance]:
    """Give each utterance its tokens from the files of `options.transcripts`."""
    for setting in options.transcripts:
        name, _, file = ("", "", setting) if Path(setting).exists() else setting.partition("=")
        path = Path(file or name).expanduser()
        name = (file and name) or split_name(path)[1] or "tokens"
        sides: dict[str, dict[int | None, Stream]] = defaultdict(dict)
        for item in read_transcripts(path, name, options.encoding):
            if sides[item.id].setdefault(item.channel, item.stream) != item.stream:
                raise CorpusError(f"{path}: {item.id} stands twice, with different tokens.")
        check_unambiguous(path, ((_name_in(sides, u), u.path) for u in utterances))
        streams = [_own_stream(u, sides) for u in utterances]
        if absent := [u.id for u, stream in zip(utterances, streams, strict=True) if not stream]:
            if len(absent) == len(utterances):
                raise CorpusError(
                    f"{path} names none of the corpus's ids or files, such as {absent[0]}."
                    f" It has:{listing(sides, 3)}"
                )
            log.warning(f"{path} has no tokens for these:{listing(absent, 5)}")
        utterances = [
            u._replace(streams=(*(s for s in u.streams if s.name != name), new or Stream(name, "")))
            for u, new in zip(utterances, streams, strict=True)
        ]
    return utterances


def _name_in(names: Container[str], utterance: Utterance) -> str | None:
    return next((x for x in (utterance.id, Path(utterance.path).stem) if x in names), None)


def _own_stream(utterance: Utterance, found: dict[str, dict[int | None, Stream]]) -> Stream | None:
    """An utterance's tokens: found by its id, or else by its file's name and its span."""
    recording = Path(utterance.path).stem
    own = found.get(_name_in(found, utterance) or "", {})
    stream = own.get(None) or own.get(utterance.channel)
    if own and not stream:
        raise CorpusError(f"{utterance.id} has tokens on several channels. Give it a channel.")
    whole = not utterance.start and utterance.end is None
    if not stream or whole or (utterance.id in found and utterance.id != recording):
        return stream
    if stream.times is None:
        raise CorpusError(f"{utterance.id} is a span of {recording}, whose tokens have no times.")
    first, last = (
        bisect_left(stream.times, time, key=lambda span: sum(span) / 2)
        for time in (utterance.start, utterance.end or float("inf"))
    )
    text = " ".join(stream.text.split(" ", last)[first:last])
    return Stream(stream.name, text, stream.times[first:last])
