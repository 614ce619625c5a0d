import csv
import io
import random

import pytest

from isogloss import CorpusError, OptionError, Utterance, load_corpus

CLEAN = """\
path,dialect,speaker,gender,start,end,channel,fold
audio/a.wav,Québec,007,female,0.5,2.25,0,1
audio/b.wav,NA,s2,male,,,,2
"""


def load(tmp_path, text, saved_as="utf-8", **options):
    (tmp_path / "c.csv").write_bytes(text.encode(saved_as))
    return list(load_corpus(tmp_path / "c.csv", **options))


VARIANTS = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";").replace("0.5", "0,5").replace("2.25", "2,250"),
    "title": "Accent survey, spring\nAudio\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,,,,,\n\n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing cells": CLEAN.replace("\n", ",,\n"),
    "other names": "File Name,Accent,Speaker ID,Sex,Start (s),END,Channel,Fold\n"
    + CLEAN.split("\n", 1)[1],
    "spelt values": CLEAN.replace("female,0.5,2.25,0", "F,0:00.5,00:00:02.25,A").replace(
        ",,,,", ",NA,NA,NA,"
    ),
    "full-width": CLEAN.replace("female,0.5", "Ｆ.,０．５"),
    "joined files": CLEAN.replace("audio/b", CLEAN.split("\n")[0] + "\naudio/b"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", VARIANTS)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name, encoding):
    if (name, encoding) == ("full-width", "cp1252"):
        encoding = "utf-16"  # Western Windows has no such letters
    assert load(tmp_path, VARIANTS[name], encoding) == [
        Utterance(
            "a_ch0_0.50-2.25",
            f"{tmp_path}/audio/a.wav",
            "Québec",
            "007",
            "female",
            0.5,
            2.25,
            0,
            "1",
        ),
        Utterance("b", f"{tmp_path}/audio/b.wav", "NA", "s2", "male", fold="2"),
    ]


def test_spellings_of_a_label_are_one_dialect(tmp_path):
    rows = load(tmp_path, "path,dialect\na,EGY\nb,egy \nc,EGY\nd,粵語\ne,مصري\nf,007\ng,7\n")
    assert [u.dialect for u in rows] == ["EGY", "EGY", "EGY", "粵語", "مصري", "007", "7"]


def test_a_stated_encoding(tmp_path):
    assert load(tmp_path, "path,dialect\na,粤语\n", "gbk", encoding="gbk")[0].dialect == "粤语"


def test_ids_are_unique(tmp_path):
    assert [u.id for u in load(tmp_path, "path\nx/a.wav\ny/a.wav\nb.wav\nb.wav\n")] == [
        "x/a.wav",
        "y/a.wav",
        "b",
        "b#2",
    ]
    assert [u.id for u in load(tmp_path, "id,path\nu,a\nu,b\nu#2,c\n")] == ["u", "u#3", "u#2"]


def test_options_settle_ambiguous_columns(tmp_path):
    text = "path,accent,label,region\na.wav,x,y,z\n"
    with pytest.raises(CorpusError, match=r"'accent' and 'label'.*--dialect-column"):
        load(tmp_path, text)
    assert load(tmp_path, text, dialect_column="Region")[0].dialect == "z"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no recordings"),
        ("path,dialect\n", "holds no recordings"),
        ("a.wav,north\nb.wav,south\n", "no column of audio files"),
        ("path,dialect\na.wav,x\n\n,y\n", "row 4: no audio file"),
        ("path,dialect\na.wav,India, South\n", "row 2: 3 cells"),
        ('path,dialect\na.wav,"x\nb.wav,y\nc.wav,z\n', "row 2: a quote is not closed"),
        ("path,start,end\na.wav,3,2\n", "row 2: the end"),
        ("path,start\na.wav,soon\n", "row 2: start 'soon'"),
        ("path,start\na.wav,-1\n", "row 2: start '-1'"),
        ('path,start\na.wav,"1,234"\n', "decimal comma or a thousands mark"),
        ("path;start;end\na.wav;0,5;1.234\n", "ambiguous"),
        ("path,start_ms\na.wav,300\n", "not in seconds"),
        ("path,channel\na.wav,both\n", "row 2: channel"),
    ],
)
def test_mistakes_name_their_row(tmp_path, text, message):
    with pytest.raises(CorpusError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("seed", range(30))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, seed):
    choose = random.Random(seed)

    def word():
        return "w" + "".join(choose.choices("ab ,;\t|\"'=é中", k=choose.randint(0, 6))) + "w"

    rows = [(word(), word(), f"{i}{word()}") for i in range(8)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=choose.choice(",;\t"), quoting=choose.choice([0, 1]))
    writer.writerows([("path", "speaker", "dialect"), *rows])
    read = load(tmp_path, text.getvalue())
    assert [(u.path.rpartition("/")[2], u.speaker, u.dialect) for u in read] == rows


@pytest.mark.parametrize("encoding", [None, "utf-8"])
def test_one_stray_byte_is_an_error_and_garbles_nothing(tmp_path, encoding):
    text = "path,dialect,note\na,Québec,\nb,Liège,it\udc92s\n"
    (tmp_path / "c.csv").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(CorpusError, match="line 3: some bytes are not utf-8"):
        load_corpus(tmp_path / "c.csv", encoding=encoding)


def test_a_stated_encoding_is_strict_and_an_assumed_one_is_named(tmp_path, caplog):
    with pytest.raises(CorpusError, match="line 2"):
        load(tmp_path, CLEAN, "cp1252", encoding="utf-8")
    assert load(tmp_path, CLEAN, "utf-16", encoding="gbk") == load(tmp_path, CLEAN)
    assert load(tmp_path, CLEAN, "cp1252", encoding="cp1252") and not caplog.text
    assert load(tmp_path, CLEAN, "cp1252")[0].dialect == "Québec" and "cp1252" in caplog.text
    for name in ("nosuch", "base64"):
        with pytest.raises(OptionError, match="Unknown text encoding"):
            load(tmp_path, CLEAN, encoding=name)


@pytest.mark.parametrize("span", ["NaN,3", "n/a,3", "n/a,", "2,NaN"])
def test_a_lost_time_is_not_the_start_or_the_end_of_the_file(tmp_path, span):
    with pytest.raises(CorpusError, match=r"row 2: the \w+ is '(NaN|n/a)'"):
        load(tmp_path, f"path,start,end\na.wav,{span}\n")


def test_a_very_long_cell_of_tokens(tmp_path):
    tokens = " ".join(["ab"] * 100_000)
    assert load(tmp_path, f'id,phones\nu,"{tokens}"\n')[0].streams[0].text == tokens
