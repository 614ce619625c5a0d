import pytest
from layouts import write_lines

from isogloss import CorpusError, load_corpus

MLF = [
    "#!MLF!#", '"*/one.lab"', "0 1000000 a -3.5 word", "", "1000000 3000000 \\303\\251 -1", "///",
    "0 3000000 other", ".", '"/x/two.rec"', "b", "7", ".", '"three.lab"', ".",
]  # fmt: skip
CTM = [
    ";; a comment", "call A 1.0 0.5 b 0.9", "call B 0,2 0,3 x", "call A 0.0 1.0 a",
    "call A * * <ALT_BEGIN>", "call A 2 1 c", "call A * * <ALT>", "call A 2 1 d",
    "call A * * <ALT_END>",
]  # fmt: skip


def texts(corpus):
    return [(u.id, u.dialect, *(stream.text for stream in u.streams)) for u in corpus]


def test_streams_are_joined_by_dialect_and_id(tmp_path, caplog):
    write_lines(tmp_path / "A.phones", ["1 a  b", "2", "", "3\tc"])
    write_lines(tmp_path / "A.words.txt", ["2 two", "1 one"])
    write_lines(tmp_path / "B.phones", ["1 z"])
    write_lines(tmp_path / "utt2spk", ["2 ann"])
    write_lines(tmp_path / "LICENSE", ["MIT"])
    corpus = load_corpus(tmp_path)
    assert texts(corpus) == [
        ("1", "A", "a b", "one"),
        ("2", "A", "", "two"),
        ("3", "A", "c", ""),
        ("1#2", "B", "z"),
    ]
    assert corpus[1].speaker == "ann" and "3 in" in caplog.text
    assert texts(load_corpus(tmp_path / "A.phones")) == texts(corpus)[:3]


def test_split_folders(tmp_path):
    for split in ("train", "test"):
        write_lines(tmp_path / split / "A.phones", [f"{split} a"])
    assert texts(load_corpus(tmp_path, split="test")) == [("test", "A", "a")]


def test_annotations_beside_audio_are_not_a_token_corpus(tmp_path):
    for name in ("s1.wav", "s1.phones", "s1.words"):
        write_lines(tmp_path / name, ["x y"])
    assert [u.id for u in load_corpus(tmp_path)] == ["s1"]


def test_manifest_columns(tmp_path):
    path = write_lines(
        tmp_path / "m.csv", ["id,dialect,Phones,Sentence,words", "1,A,a b,Hi there,2", ",B,,,0"]
    )
    assert texts(load_corpus(path)) == [("1", "A", "a b"), ("row3", "B", "")]
    assert load_corpus(path, token_column=["sentence"])[0].stream("sentence").text == "Hi there"
    with pytest.raises(CorpusError, match="Did you mean 'Sentence'"):
        load_corpus(path, token_column=["sentense"])
    path = write_lines(tmp_path / "m.jsonl", [{"id": 1, "dialect": "A", "tokens": [4, 15]}])
    assert texts(load_corpus(path)) == [("1", "A", "4 15")]


def test_mlf(tmp_path):
    corpus = load_corpus(write_lines(tmp_path / "A.phones.mlf", MLF))
    assert texts(corpus) == [("one", "A", "a é"), ("two", "A", "b 7"), ("three", "A", "")]
    assert [u.stream("phones").times for u in corpus] == [((0, 0.1), (0.1, 0.3)), None, ()]


def test_ctm_is_cut_to_each_span_and_channel(tmp_path):
    rows = [
        "path,start,end,channel",
        "call.wav,0,1.4,A",
        "call.wav,1.4,9,A",
        "call.wav,0,9,B",
        "other.wav,0,9,A",
    ]
    path, ctm = write_lines(tmp_path / "m.csv", rows), write_lines(tmp_path / "x.ctm", CTM)
    corpus = load_corpus(path, transcripts={"words": ctm})
    assert [u.stream("words").text for u in corpus] == ["a b", "c", "x", ""]
    assert corpus[2].stream("words").times == ((0.2, 0.5),)
    with pytest.raises(CorpusError, match="several channels"):
        load_corpus(write_lines(path, ["path", "call.wav"]), transcripts=[str(ctm)])
    with pytest.raises(CorpusError, match="names none"):
        load_corpus(write_lines(path, ["id,dialect", "x,A"]), transcripts=[str(ctm)])


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("x.mlf", MLF[:3], "line 4: the labels of one do not end"),
        ("x.mlf", MLF[:3] + MLF[8:], "line 4: the labels of one do not end"),
        ("x.mlf", [*MLF[:2], f"0 {'9' * 400} a", "."], "line 3: a time is too large"),
        ("x.mlf", ['"*" -> "labels"'], "one utterance's name"),
        ("x.ctm", ["call A 1 2"], "line 1: expected"),
        ("x.ctm", ["", "call A one 2 x"], "line 2: 'one' is not a number"),
    ],
)
def test_faults_name_their_line(tmp_path, name, lines, message):
    with pytest.raises(CorpusError, match=message):
        load_corpus(write_lines(tmp_path / name, lines))


def test_tokens_under_a_name_that_two_files_share_are_refused(tmp_path):
    (tmp_path / "c.csv").write_text("path\ns1/talk.wav\ns2/talk.wav\n")
    (tmp_path / "t.txt").write_text("talk a b c\n")
    with pytest.raises(CorpusError, match="'talk' could be"):
        load_corpus(tmp_path / "c.csv", transcripts={"phones": tmp_path / "t.txt"})
