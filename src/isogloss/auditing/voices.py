"""The audit's checks on who is speaking: interviewers, and one person under two ids."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from isogloss.clips.clip import Clip
from isogloss.clips.speakers import voiceprints
from isogloss.core.check import Check
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import speaker_of
from isogloss.runtime.run import Run
from isogloss.voices.grouping import MOST_CLUSTERED, recurring_voices, same_people
from isogloss.voices.voiceprints import Voiceprint

_LEAST_FRAMES = 150  # of a voice, for it to be compared
_LEAST_PEOPLE = 6  # to learn from how voices differ
# A recurring voice is heard with this many of a dialect's speakers, and this share of them.
_LEAST_HOSTS, _LEAST_SHARE = 3, 0.25
_TOO_FEW = Check("untestable", "Too few speakers to compare their voices.", "Add speakers.")


class _Voice(NamedTuple):
    utterance: Utterance
    rank: int  # 0 for the recording's main voice
    print: Voiceprint


class Voices:
    """The voices in a corpus and in any test, whose clips have been extracted with voiceprints."""

    def __init__(self, clips: Sequence[Clip], tests: Sequence[Clip], run: Run) -> None:
        self._own = _voices_in(clips, run)
        people = _people(self._own), _people(_voices_in(tests, run))
        self._first_tested = len(people[0])
        self._people = people[0] + people[1]
        enough = len(self._people) >= _LEAST_PEOPLE
        self._pairs = same_people([x.print for x in self._people]) if enough else None

    def recurring(self) -> Check:
        """Test for a voice that is heard beside many of a dialect's speakers."""
        # A main voice's recordings are pooled, and as many other voices kept as can be compared.
        voices = self._people[: self._first_tested]
        if len(voices) < _LEAST_PEOPLE:
            return _TOO_FEW
        voices += [voice for voice in self._own if voice.rank][: MOST_CLUSTERED // 2]
        hosts, heard = defaultdict(set), defaultdict(list)
        for voice, number in zip(voices, recurring_voices([x.print for x in voices]), strict=True):
            hosts[voice.utterance.dialect].add(speaker_of(voice.utterance))
            heard[str(voice.utterance.dialect), number].append(voice)
        items = []
        for (dialect, _), own in sorted(heard.items()):
            count, total = len({speaker_of(x.utterance) for x in own}), len(hosts[dialect])
            if count >= max(_LEAST_HOSTS, _LEAST_SHARE * total) and any(x.rank for x in own):
                places = sorted(f"voice{x.rank + 1} of {x.utterance.id}" for x in own if x.rank)
                items.append(
                    f"{dialect}: heard with {count} of its {total} speakers, as "
                    + ", ".join(places[:3])
                )
        if not items:
            return Check("clear", "No second voice recurs across a dialect's recordings.")
        return Check(
            "problem",
            f"Voices that recur in a dialect's recordings, as an interviewer's does: {len(items)}.",
            "The neural detector trains on each recording's main voice, but some of the other's "
            "speech gets through, and other systems hear all of it. Check it with `identify "
            "--voices each --timeline`, or give --turns.",
            items=tuple(items),
        )

    def under_two_ids(self) -> Check:
        """Test for one person who stands under several speaker ids."""
        if self._pairs is None:
            return _TOO_FEW
        pairs = [self._utterances(i, j) for i, j in self._pairs if j < self._first_tested]
        items = sorted(
            " = ".join(sorted(f"{u.speaker} ({u.dialect})" for u in pair))
            for pair in pairs
            if all(u.speaker for u in pair)
        )
        if not items:
            return Check("clear", "No two speaker ids have the same voice and microphone.")
        return Check(
            "problem",
            f"Pairs of speaker ids that sound like one person: {len(items)}.",
            "Listen to them, and give one person one id. Two people on one microphone may be "
            "taken for one.",
            items=tuple(items),
        )

    def on_both_sides(self) -> list[str]:
        """The voices of the test that the corpus has too, other than under the same id."""
        across = (
            self._utterances(i, j) for i, j in self._pairs or () if i < self._first_tested <= j
        )
        return [
            f"the voice of {tested.speaker or tested.id} in the test is that of "
            f"{trained.speaker or trained.id}"
            for trained, tested in across
            if speaker_of(trained) != speaker_of(tested)
        ]

    def _utterances(self, i: int, j: int) -> tuple[Utterance, Utterance]:
        return self._people[i].utterance, self._people[j].utterance


def _voices_in(clips: Sequence[Clip], run: Run) -> list[_Voice]:
    return [
        _Voice(clip.utterance, rank, own)
        for clip, prints in zip(clips, voiceprints(clips, run), strict=True)
        for rank, own in enumerate(prints)
        if rank == 0 or own.weight >= _LEAST_FRAMES
    ]


def _people(voices: Sequence[_Voice]) -> list[_Voice]:
    """One voice for each speaker, from all their recordings, for as many as can be compared."""
    own = defaultdict(list)
    for voice in voices:
        if voice.rank == 0:
            own[speaker_of(voice.utterance)].append(voice)
    pooled = (x[0]._replace(print=Voiceprint.pooled(v.print for v in x)) for x in own.values())
    return [voice for voice in pooled if voice.print.weight >= _LEAST_FRAMES][: MOST_CLUSTERED // 2]
