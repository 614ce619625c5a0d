import datetime
import gzip
import math
import random
import struct
from itertools import accumulate
from pathlib import Path

import layouts
import numpy as np
import openpyxl
import pytest
from helpers import QUICK, SPEECH, decode, write_audio
from layouts import write_lines

import isogloss
from isogloss import CorpusError, OptionError, Utterance, load_corpus
from isogloss.corpus import FORMATS, find_format, parquet, text, token_files
from isogloss.corpus.commands import file_of_command


def fields(corpus, *names):
    return [tuple(getattr(u, name) for name in names) for u in corpus]


@pytest.mark.parametrize("layout", layouts.ALL)
def test_every_layout_trains_the_same_model(layout, training, model_file, tmp_path):
    isogloss.train(layout(tmp_path, training), QUICK).save(tmp_path / "m")
    assert (tmp_path / "m").read_bytes() == model_file.read_bytes()


def test_every_format_has_a_layout_above(training, tmp_path):
    found = {parquet, token_files}  # tested with the extras, and in test_tokens.py
    for layout in layouts.ALL:
        (tmp_path / layout.__name__).mkdir()
        found.add(find_format(layout(tmp_path / layout.__name__, training.utterances[:2])))
    assert found == set(FORMATS)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("layout", layouts.ALL)
def test_a_corrupted_manifest_is_read_or_refused_but_never_crashes(layout, training, tmp_path):
    source, choose = layout(tmp_path, training.utterances[::40]), random.Random(0)
    files = sorted(p for p in tmp_path.rglob("*") if p.is_file() and p.suffix != ".opus")
    outcomes = set()
    for path in choose.choices(files, k=150) if files else []:
        saved, zipped = path.read_bytes(), path.suffix == ".gz" and choose.random() < 0.8
        data = bytearray(gzip.decompress(saved) if zipped else saved)
        at = choose.randrange(len(data))
        data[at : at + choose.choice([0, 1, 5, 10**6])] = choose.choice(
            [b"", b'"', b"\n", b"\t", b",", b"-", b"\xff", b"\0", b"9e999", b"[", b"null", b"|\n"]
        )
        path.write_bytes(gzip.compress(data) if zipped else data)
        try:
            assert all(isinstance(u.path, str) and u.start >= 0 for u in load_corpus(source))
            outcomes.add("read")
        except CorpusError:
            outcomes.add("refused")
        path.write_bytes(saved)
    assert not files or "refused" in outcomes


def test_kaldi_segments_commands_and_unknown_speakers(tmp_path):
    write_lines(
        tmp_path / "wav.scp", ["a /opt/bin/sph2pipe -f wav -p -c 2 /x/a.sph |", "b\t/x/my b.wav"]
    )
    write_lines(tmp_path / "segments", ["u1 a 0.5 2", "u2 b 3 -1 1"])
    write_lines(tmp_path / "utt2spk", ["u1 u1", "u2 u2"])
    write_lines(tmp_path / "utt2lang", ["u1 North Sea", "u2 007"])
    assert list(load_corpus(tmp_path)) == [
        Utterance("u1", "/x/a.sph", "North Sea", start=0.5, end=2, channel=1),
        Utterance("u2", "/x/my b.wav", "007", start=3, channel=1),
    ]
    write_lines(tmp_path / "segments", ["u1 a 0.5 2", "u2 b 3"])
    with pytest.raises(CorpusError, match="segments, line 2"):
        load_corpus(tmp_path)


def test_a_wav_inside_a_kaldi_archive(tmp_path):
    first, second = (
        write_audio(tmp_path / "a.wav", x).read_bytes()
        for x in (decode(SPEECH)[:999], decode(SPEECH))
    )
    (tmp_path / "all.ark").write_bytes(b"a " + first + b"b " + second)
    write_lines(tmp_path / "wav.scp", ["a all.ark:2", f"b all.ark:{4 + len(first)}"])
    a, b = load_corpus(tmp_path)
    assert len(decode(a.path)) == 999
    np.testing.assert_array_equal(decode(b.path), decode(SPEECH))


def test_flac_commands_are_files():
    assert file_of_command("flac -c -d -s '/x/a b.flac' |") == ("/x/a b.flac", None)
    assert file_of_command("flac -scd x.flac") == ("x.flac", None)


@pytest.mark.parametrize(
    ("command", "program"),
    [
        ("touch {} |", "touch"),
        ("sox a.wav -t wav - speed 0.9 |", "sox"),
        ("flac -cds a.flac | tee {} |", "flac"),
        ("flac -cds $(touch {}) |", "flac"),
        ("sph2pipe -f wav -t 3:9 a.sph |", "sph2pipe"),
    ],
)
def test_other_commands_are_refused_by_name_and_never_run(tmp_path, command, program):
    write_lines(tmp_path / "wav.scp", ["a " + command.format(tmp_path / "ran")])
    with pytest.raises(CorpusError, match=f"line 1: .*running '{program}'"):
        load_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_common_voice_accents_genders_and_splits(tmp_path):
    header = "client_id\tpath\tsentence\tup_votes\tgender\taccents"
    india = "India and South Asia (India, Pakistan, Sri Lanka)"
    rows = [
        f'1\ta.mp3\t"Hi\t2\tfemale_feminine\t{india}',
        f"2\tb.mp3\tx\t2\tnon-binary\tWelsh,{india}",
        f"3\tc.mp3\tx\t2\tmale\t{india}|Welsh",
        "4\td.mp3\tx\t2\t\t",
    ]
    write_lines(tmp_path / "validated.tsv", [header, *rows])
    write_lines(tmp_path / "test.tsv", [header, rows[0]])
    assert fields(load_corpus(tmp_path), "dialect", "gender") == [
        (india, "female"), (f"{india}|Welsh", None), (f"{india}|Welsh", "male"), (None, None),
    ]  # fmt: skip
    for corpus in (load_corpus(tmp_path, split="test"), load_corpus(tmp_path / "test.tsv")):
        assert fields(corpus, "path") == [(f"{tmp_path}/clips/a.mp3",)]
    assert len(load_corpus(tmp_path, keep=[india])) == 1


def test_common_voice_spontaneous_speech(tmp_path):
    header = "client_id\taudio_id\taudio_file\tduration_ms\ttranscription\taccents\tvariant\tsplit"
    rows = ["s\t1\ta.mp3\t900\tx\t\tNorth\ttrain", "t\t2\tb.mp3\t900\tx\t\tSouth\tdev"]
    write_lines(tmp_path / "ss-corpus-cy.tsv", [header, *rows])
    expected = [(f"{tmp_path}/audios/b.mp3", "South", "t")]
    assert fields(load_corpus(tmp_path, split="dev"), "path", "dialect", "speaker") == expected


def lhotse_cut(**changes):
    sources = [
        {"type": "file", "channels": [0], "source": "/x/left.wav"},
        {"type": "file", "channels": [1, 2], "source": "/x/rest.wav"},
    ]
    supervisions = [
        {
            "id": "a",
            "recording_id": "r",
            "start": -1,
            "duration": 3,
            "channel": 0,
            "language": "EGY",
        },
        {"id": "b", "recording_id": "r", "start": 4, "duration": 9, "channel": 2, "speaker": 7},
    ]
    recording = {
        "id": "r",
        "sources": sources,
        "duration": 99,
        "transforms": [{"name": "Resample"}],
    }
    cut = {
        "id": "c",
        "start": 10,
        "duration": 8,
        "channel": [0, 1, 2],
        "supervisions": supervisions,
    }
    return cut | {"recording": recording | changes, "type": "MultiCut"}


def test_lhotse_times_count_from_the_cut_and_channels_find_their_file(tmp_path):
    assert list(load_corpus(write_lines(tmp_path / "c.jsonl", [lhotse_cut()]))) == [
        Utterance("a", "/x/left.wav", "EGY", start=10, end=12),
        Utterance("b", "/x/rest.wav", None, "7", start=14, end=18, channel=1),
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transforms": [{"name": "Speed"}]}, "altered by Speed"),
        ({"sources": [{"type": "url", "channels": [0], "source": "x"}]}, "type 'url'"),
        ({"sources": [{"type": "command", "channels": [0], "source": "sox a -"}]}, "running 'sox'"),
    ],
)
def test_what_lhotse_would_have_to_compute_is_refused(tmp_path, changes, message):
    with pytest.raises(CorpusError, match=f"row 1: .*{message}"):
        load_corpus(write_lines(tmp_path / "c.jsonl", [lhotse_cut(**changes)]))


def test_nemo_offsets_languages_and_line_numbers(tmp_path):
    record = {"audio_filename": "/x/a.wav", "offset": 1.5, "duration": 2, "lang": "vi", "text": "x"}
    corpus = load_corpus(write_lines(tmp_path / "m.json", [record]))
    assert fields(corpus, "path", "start", "end", "dialect") == [("/x/a.wav", 1.5, 3.5, "vi")]
    with pytest.raises(CorpusError, match="row 3: offset"):
        load_corpus(write_lines(tmp_path / "m.json", [record, "", record | {"offset": -4}]))
    with pytest.raises(CorpusError, match="line 2: not JSON"):
        load_corpus(write_lines(tmp_path / "m.json", [record, "{"]))


def test_split_folders_are_not_dialects(tmp_path, caplog):
    for name in ("train/north/a.wav", "train/south/b.wav", "test/north/c.wav"):
        write_lines(tmp_path / name, [])
    assert fields(load_corpus(tmp_path), "id", "dialect") == [
        ("c", "north"),
        ("a", "north"),
        ("b", "south"),
    ]
    assert "every split" in caplog.text
    assert len(load_corpus(tmp_path, split="train")) == 2
    write_lines(
        tmp_path / "metadata.csv", ["file_name,accent", "train/north/a.wav,x", "test/north/c.wav,y"]
    )
    assert fields(load_corpus(tmp_path, split="test"), "id", "dialect") == [("c", "y")]


def test_subfolders_that_a_manifest_contradicts_are_not_dialects(tmp_path, caplog):
    for name in ("audio/a.wav", "more/b.wav"):
        write_lines(tmp_path / name, [])
    write_lines(tmp_path / "all.csv", ["path,dialect", "audio/a.wav,north"])
    assert fields(load_corpus(tmp_path), "dialect") == [(None,), (None,)]
    assert "all.csv" in caplog.text


def test_excel_cells_mean_what_they_show(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["file", "label", "speaker", "start", "end"])
    book.active.append(
        ["a.wav", 7, 12.0, datetime.time(0, 1, 2, 500_000), datetime.timedelta(seconds=70)]
    )
    book.active["B2"].number_format = "000"
    book.save(tmp_path / "c.xlsx")
    expected = [("007", "12", 62.5, 70)]
    assert (
        fields(load_corpus(tmp_path / "c.xlsx"), "dialect", "speaker", "start", "end") == expected
    )
    book.create_sheet("More").append(["path"])
    book.save(tmp_path / "c.xlsx")
    with pytest.raises(CorpusError, match=r"Sheet, More\. Choose with --sheet"):
        load_corpus(tmp_path / "c.xlsx")
    assert len(load_corpus(tmp_path / "c.xlsx", sheet="Sheet")) == 1


def test_labels_can_be_merged_kept_and_thinned(tmp_path):
    rows = ["a,US,1", "b,usa,2", "c,Welsh,3", "d,Welsh,3", "e,Irish,4", "f,Irish,5", "g,,6"]
    path = write_lines(tmp_path / "c.csv", ["path,dialect,speaker", *rows])
    merge = {"us": "American", "USA": "American"}
    assert load_corpus(path, merge=merge, min_speakers=2).labels == ("American", "Irish")
    assert len(load_corpus(path, merge=["usa=US"], keep=["us,welsh"])) == 4
    with pytest.raises(OptionError, match="Did you mean 'Welsh'"):
        load_corpus(path, keep=["Welsch", "Irish"])
    with pytest.raises(CorpusError, match="No dialect is left"):
        load_corpus(path, min_speakers=3)


@pytest.mark.parametrize("name", ["c.csv", "c.jsonl.gz", "c.xlsx"])
def test_a_manifest_over_the_limit_is_refused_even_when_compressed(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text, "MAX_MANIFEST_BYTES", 10_000)
    if name == "c.xlsx":
        layouts.excel(tmp_path, [Utterance("", "a" * 30_000)]).rename(tmp_path / name)
    else:
        write_lines(tmp_path / name, [" " * 30_000])
    with pytest.raises(CorpusError, match="limit for a manifest"):
        load_corpus(tmp_path / name)


def test_a_recording_over_the_limit_is_refused_but_its_spans_are_not(tmp_path):
    size = 49 * 3600 * 8000
    header = struct.pack(
        "<4sI8sIHHIIHH4sI",
        b"RIFF",
        size + 36,
        b"WAVEfmt ",
        16,
        1,
        1,
        8000,
        8000,
        1,
        8,
        b"data",
        size,
    )
    with (tmp_path / "long.wav").open("wb") as file:
        file.write(header)
        file.truncate(44 + size)  # sparse
    with pytest.raises(isogloss.AudioError, match="limit of 48 hours"):
        decode(tmp_path / "long.wav")
    assert len(decode(tmp_path / "long.wav", 8000, 170_000, 170_002)) == 16_000


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("c.jsonl", [{"path": "a.wav", "start": math.nan, "end": 3}]),
        ("nemo.json", [{"audio_filepath": "a.wav", "offset": math.nan, "duration": 3}]),
        ("cuts.jsonl", [lhotse_cut() | {"start": math.nan}]),
        ("segments", ["u a nan 3"]),
    ],
)
def test_a_start_that_is_nan_is_refused_in_every_layout(tmp_path, name, lines):
    write_lines(tmp_path / "wav.scp", ["a a.wav"])
    path = write_lines(tmp_path / name, lines)
    with pytest.raises(CorpusError, match=r"(row|line) 1"):
        load_corpus(tmp_path if name == "segments" else path)


def test_cross_linked_folders_are_read_once_under_their_own_names(tmp_path):
    names = [f"d{i}" for i in range(12)]
    for name in names:
        (tmp_path / "corpus" / name).mkdir(parents=True)
        (tmp_path / "corpus" / name / f"{name}.wav").touch()
        for other in names:
            (tmp_path / "corpus" / name / f"see {other}").symlink_to(f"../{other}")
    (tmp_path / "corpus/d0/up").symlink_to("../..")
    write_lines(tmp_path / "elsewhere/far.wav", [])
    (tmp_path / "corpus/linked").symlink_to("../elsewhere")
    (tmp_path / "corpus/d1/loop").symlink_to("loop")
    assert dict(fields(load_corpus(tmp_path / "corpus"), "id", "dialect")) == {
        **{name: name for name in names},
        "far": "linked",
        "loop": "d1",  # which is then reported as unreadable, like any broken link
    }


def test_very_deep_folders(tmp_path):
    folders = list(accumulate(["a"] * 1100, Path.joinpath, initial=tmp_path))[1:]
    for folder in folders:
        folder.mkdir()
    (folders[-1] / "x.wav").touch()
    try:
        assert fields(load_corpus(tmp_path), "id", "dialect") == [("x", "a")]
    finally:  # pytest's own clean-up is recursive
        (folders[-1] / "x.wav").unlink()
        for folder in reversed(folders):
            folder.rmdir()


def test_a_card_nested_past_reading_leaves_the_labels_as_numbers(tmp_path, corpus):
    layouts.audio_folder(tmp_path, corpus.utterances[::40])
    count = len(load_corpus(tmp_path).labels)
    (tmp_path / "README.md").write_text("---\ndataset_info: " + "[" * 1000 + "\n---\n")
    assert load_corpus(tmp_path).labels == tuple(map(str, range(count)))
