"""Identification results as a table that can be printed while they arrive."""

from collections.abc import Mapping, Sequence

from isogloss.core.result import Commitment, Result
from isogloss.reports.text import line, width

_HEADER = ("Id", "Answer", "Speech, s", "Probabilities")
_SHOWN = 3
_OTHER_WORTH_SHOWING = 0.1
_SPAN = "  0:00:00 to 0:00:00"


def track_name(result: Result, speaker: str | None = None) -> str:
    """Which part of its recording a result, or one `speaker` in its timeline, is about."""
    channel = "" if result.channel is None else f"channel {result.channel}"
    return ", ".join(filter(None, [channel, speaker or result.speaker]))


class ResultTable:
    def __init__(self, ids: Sequence[str], labels: Sequence[str], wide: bool = False) -> None:
        """Size the columns for `ids` and `labels`; if `wide`, for speakers and timelines too."""
        names = width([_HEADER[0], "  voice1", *ids]) + len(":SPEAKER_00" if wide else ":0")
        self._widths = [max(names, len(_SPAN) * wide), width(["(no_speech)", *labels]), 9, 0]

    def header(self) -> str:
        return self._line(*_HEADER)

    def row(self, result: Result) -> str:
        notes = [f"[{note}]" for note in result.notes]
        if result.voices:
            notes.insert(0, f"[{result.voices[0].speaker} of {len(result.voices)}]")
        if result.committed:
            notes.append(f"[{_commitment(result.committed)}]")
        speaker = None if result.speaker == result.id else result.speaker
        name = ":".join(str(x) for x in (result.id, result.channel, speaker) if x is not None)
        answer = result.dialect or f"({result.status})"
        speech = "" if result.speech_seconds is None else f"{result.speech_seconds:.1f}"
        details = filter(None, [result.message or _top(result.probabilities, result.other), *notes])
        lines = [self._line(name, answer, speech, "  ".join(details))]
        for voice in result.voices[1:] if result.voices else ():
            answer, speech = voice.dialect or f"({voice.status})", f"{voice.speech_seconds:.1f}"
            lines.append(
                self._line(
                    f"  {voice.speaker}", answer, speech, _top(voice.probabilities, voice.other)
                )
            )
        if result.timeline and result.final is not False:
            for x in result.timeline:
                span = f"  {_clock(x.start)} to {_clock(x.end)}"
                text = _top(x.probabilities) + (f"  [{x.speaker}]" if x.speaker else "")
                lines.append(self._line(span, x.dialect or "(none)", "", text))
            shares = (f"{label} {x:.0%}" for label, x in (result.shares or {}).items() if x)
            lines.append(self._line("  share of speech", "", "", ", ".join(shares)))
        return "\n".join(lines)

    def _line(self, *cells: str) -> str:
        return line(cells, self._widths, "<<><")


def _commitment(committed: Commitment) -> str:
    text = f"committed to {committed.dialect or 'no answer'} at {committed.seconds:g} s"
    if committed.reason == "deadline":
        text += ", by the deadline"
    return f"{text}; now overturned" if committed.overturned else text


def _top(probabilities: Mapping[str, float] | None, other: float | None = None) -> str:
    best = list((probabilities or {}).items())[:_SHOWN]
    doubt = f"; another dialect {other:.2f}" if other and other >= _OTHER_WORTH_SHOWING else ""
    return ", ".join(f"{label} {p:.2f}" for label, p in best) + doubt


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
