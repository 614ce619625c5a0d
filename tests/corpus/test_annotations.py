import json

import pytest
from praatio import textgrid
from pympi import Eaf

import isogloss
from isogloss import CorpusError, Stream, Utterance
from isogloss.corpus.annotations import Annotations

WORDS = [(0.1, 0.5, "Tôi"), (0.5, 0.9, "can't"), (1.5, 2.0, "go")]
EXPECTED = Stream("words", "Tôi can't go", tuple(word[:2] for word in WORDS))


def write_textgrid(stem, tiers=None):
    grid = textgrid.Textgrid()
    for name, intervals in (tiers or {"words": WORDS}).items():
        grid.addTier(textgrid.IntervalTier(name, intervals, 0, 3))
    grid.save(f"{stem}.TextGrid", "long_textgrid", includeBlankSpaces=True)


def write_elan(stem):
    eaf = Eaf()
    eaf.add_tier("words@anna")
    eaf.add_annotation("default", 100, 2000, "a whole phrase")
    for start, end, text in WORDS[::-1]:
        eaf.add_annotation("words@anna", round(start * 1000), round(end * 1000), text)
    eaf.to_file(f"{stem}.eaf")


def write_ctm(stem):
    lines = (f"{stem.name} 1 {start} {end - start:.2f} {text}\n" for start, end, text in WORDS)
    stem.with_suffix(".ctm").write_text("".join(lines), "utf-8")


def write_whisperx(stem):
    words = [{"word": text, "start": start, "end": end, "score": 0.9} for start, end, text in WORDS]
    segments = [{"text": "", "words": [*words, {"word": "2014"}]}, {"text": "unaligned"}]
    stem.with_suffix(".json").write_text(json.dumps({"segments": segments}))


def tokens(utterance, kind="words", folder=None, tier=None):
    return Annotations(folder, {"words": tier, "phones": tier}).tokens(utterance, kind)


@pytest.mark.parametrize("write", [write_textgrid, write_elan, write_ctm, write_whisperx])
def test_every_format_gives_the_same_words(write, tmp_path):
    (folder := tmp_path / "aligned" / "anna").mkdir(parents=True)
    write(folder / "a")
    beside, apart = (Utterance("a", str(x / "a.wav")) for x in (folder, tmp_path))
    assert tokens(beside) == tokens(apart, folder=folder.parent) == EXPECTED
    assert tokens(apart) is None and tokens(beside, "phones") is None
    assert tokens(beside._replace(start=0.5, end=1.6)).text == "can't"


def test_two_files_with_one_tier_do_not_double_it(tmp_path):
    write_textgrid(tmp_path / "a")
    write_ctm(tmp_path / "a")
    assert tokens(Utterance("a", str(tmp_path / "a.wav"))) == EXPECTED


def test_tiers_are_chosen_by_kind_speaker_or_name(tmp_path):
    other = [(0, 1, "hello")]
    tiers = {
        "s10 - words": other,
        "s1 - words": WORDS,
        "s1 - phones": [(0, 1, "AA1")],
        "Ort": other,
    }
    write_textgrid(tmp_path / "a", tiers)
    utterance = Utterance("a", str(tmp_path / "a.wav"), speaker="s1")
    assert tokens(utterance) == EXPECTED and tokens(utterance, "phones").text == "AA1"
    assert tokens(utterance, tier="ort").text == "hello"
    with pytest.raises(CorpusError, match="Ort"):
        tokens(utterance, tier="Orth")


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.eaf", "<a>"), ("a.eaf", "<a/>"), ("a.json", '{"segments": [1]}'), ("a.ctm", "a 1 x")],
)
def test_a_damaged_file_is_named(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(CorpusError, match=name):
        tokens(Utterance("a", str(tmp_path / "a.wav")))


@pytest.mark.parametrize("text", ['{"microphone": "x"}', "[1]", "not JSON"])
def test_json_of_another_kind_is_passed_over(text, tmp_path):
    (tmp_path / "a.json").write_text(text)
    assert tokens(Utterance("a", str(tmp_path / "a.wav"))) is None


def test_an_aligners_textgrids_leave_recordings_whole(tmp_path):
    (tmp_path / "north").mkdir()
    (tmp_path / "north/a.wav").touch()
    write_textgrid(tmp_path / "north/a", {"words": WORDS, "phones": WORDS})
    assert [(u.start, u.end) for u in isogloss.load_corpus(tmp_path)] == [(0, None)]
