import random
from pathlib import Path

import pytest

from isogloss import CorpusError, load_corpus
from isogloss.core.utterance import Interval
from isogloss.corpus import load_inputs
from isogloss.corpus.textgrid import parse_textgrid
from isogloss.reports.export import write_textgrid

LONG = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 9.5
tiers? <exists>
size = 3
item []:
    item [1]:
        class = "TextTier"
        name = "bell"
        xmin = 0
        xmax = 9.5
        points: size = 1
        points [1]:
            number = 0.9
            mark = "ding"
    item [2]:
        class = "IntervalTier"
        name = "Interviewer"
        xmin = 0
        xmax = 9.5
        intervals: size = 1
        intervals [1]:
            xmin = 0
            xmax = 9.5
            text = ""
    item [3]:
        class = "IntervalTier"
        name = "Zoë"
        xmin = 0
        xmax = 9.5
        intervals: size = 5
        intervals [1]:
            xmin = 0
            xmax = 1e0
            text = " "
        intervals [2]:
            xmin = 1
            xmax = 2.5
            text = "she said ""no!""
item [4]: 12"
        intervals [3]:
            xmin = 2.5
            xmax = 4
            text = "twice"
        intervals [4]:
            xmin = 4
            xmax = 7
            text = "sil"
        intervals [5]:
            xmin = 7
            xmax = 9.5
            text = "7"
"""


def folder_with(tmp_path, text, encoding="utf-8"):
    (tmp_path / "north").mkdir(exist_ok=True)
    (tmp_path / "north" / "a.wav").touch()
    (tmp_path / "north" / "a.TextGrid").write_bytes(text.encode(encoding))
    return tmp_path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_chosen_tier_gives_the_speakers_stretches(tmp_path, encoding, newline):
    corpus = load_corpus(folder_with(tmp_path, LONG.replace("\n", newline), encoding), tier="zoë")
    assert [(u.dialect, u.start, u.end) for u in corpus] == [("north", 1, 4), ("north", 7, 9.5)]


def test_the_short_format_with_comments():
    text = '"ooTextFile"\n"TextGrid"\n0 2.3 ! the 1 domain\n<exists>\n1 tier\n'
    text += '"IntervalTier" "a" 0 2.3 1\n'
    assert parse_textgrid(text + '0 2.3 "hi!"') == [("a", [Interval(0, 2.3, "hi!")])]


def test_several_tiers_need_a_choice(tmp_path, caplog):
    folder = folder_with(tmp_path, LONG)
    with pytest.raises(CorpusError, match=r"Interviewer, Zoë\. Name the speaker's with --tier"):
        load_corpus(folder)
    with pytest.raises(CorpusError, match="Unknown tier 'Zed'"):
        load_corpus(folder, tier="Zed")
    assert load_corpus(folder, tier="none")[0].end is None
    (folder / "north" / "b.wav").touch()
    assert {Path(u.path).name for u in load_corpus(folder, tier="Zoë")} == {"a.wav"}
    assert "left out" in caplog.text and "b.wav" in caplog.text


def test_a_manifest_can_use_tiers_and_a_tier_can_hold_dialects(tmp_path):
    folder = folder_with(tmp_path, "")
    tiers = {"Accent": [Interval(0, 2, "x"), Interval(2, 5, "y")]}
    write_textgrid(folder / "north/a.TextGrid", tiers)
    (folder / "c.csv").write_text("path,speaker\nnorth/a.wav,s1\n")
    rows = [(u.dialect, u.speaker, u.end) for u in load_corpus(folder / "c.csv", tier="accent")]
    assert rows == [("x", "s1", 2), ("y", "s1", 5)]


@pytest.mark.parametrize("seed", range(30))
def test_any_text_that_praatio_writes_is_read_back(seed, tmp_path):
    choose = random.Random(seed)

    def words():
        return "w" + "".join(choose.choices('a"\n !=[]1.<>é中', k=choose.randint(0, 12))) + "w"

    times = sorted(choose.uniform(0, 10 ** choose.randint(-5, 5)) for _ in range(8))
    tiers = {
        f"{i}{words()}": [Interval(*times[j : j + 2], words()) for j in (i, 4, 6)] for i in (0, 1)
    }
    write_textgrid(tmp_path / "a.TextGrid", tiers)
    read = parse_textgrid((tmp_path / "a.TextGrid").read_text())
    assert {name: [x for x in intervals if x.text] for name, intervals in read} == tiers
    for _, intervals in read:
        assert [x.start for x in intervals] == [0, *(x.end for x in intervals[:-1])]


def test_a_tier_applies_to_a_single_recording(tmp_path):
    recording = folder_with(tmp_path, LONG) / "north/a.wav"
    assert [(u.start, u.end) for u in load_inputs(recording, tier="Zoë")] == [(1, 4), (7, 9.5)]
    with pytest.raises(CorpusError, match="Unknown tier"):
        load_inputs(recording, tier="NOSUCH")
