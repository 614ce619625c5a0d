import pytest

from isogloss import CorpusError, Utterance
from isogloss.core.utterance import Interval
from isogloss.corpus.turns import match_turns
from isogloss.reports.export import write_textgrid

FIRST, SECOND = ((0, 4), (6, 9)), ((4, 6),)


def turns_in(folder, **tiers):
    write_textgrid(path := folder / "talk.TextGrid", tiers)
    return match_turns(path, [Utterance("talk", "talk.wav")])["talk"]


def marks(spans, text="so"):
    return [Interval(*span, text) for span in spans]


@pytest.mark.parametrize("name", ["Speaker", "participant"])
def test_a_tier_called_speaker_may_be_one_persons_own(tmp_path, name):
    found = turns_in(tmp_path, **{name: marks(FIRST), "Interviewer": marks(SECOND)})
    assert found == {name: FIRST, "Interviewer": SECOND}


def test_a_transcript_names_nobody_even_if_the_other_only_interjects(tmp_path):
    said = marks([(0, 9)], "we never called it that at home")
    found = turns_in(tmp_path, Speaker=said, Interviewer=marks(SECOND))
    assert found == {"Speaker": FIRST, "Interviewer": ()}


@pytest.mark.parametrize("beside", ["words", "transcript"])
def test_a_tier_of_names_holds_beside_its_annotations(tmp_path, beside):
    names = sorted(marks(FIRST, "Ann") + marks(SECOND, "Bo"))
    found = turns_in(tmp_path, speaker=names, **{beside: marks([(1, 3), (4, 5), (7, 9)])})
    assert found == {"Ann": FIRST, "Bo": SECOND}


def test_a_lone_speakers_words_and_phones_are_one_voice(tmp_path):
    assert turns_in(tmp_path, words=marks(FIRST), phones=marks(FIRST)) == {"speaker": FIRST}


def test_tiers_that_mark_the_same_speech_are_refused(tmp_path):
    with pytest.raises(CorpusError, match=r"(?s)same speech.*KAN.*ORT"):
        turns_in(tmp_path, ORT=marks(FIRST), KAN=marks(FIRST))
