"""Corpora as they are published."""

import json
import os
import shlex
from pathlib import Path

import openpyxl
import pytest
from helpers import ROOT, run_cli
from published import DIALECTS, PEOPLE, TAKES, elan, lay_out, table, touch

import isogloss
from isogloss import CorpusError, OptionError, load_corpus
from isogloss.corpus.turns import read_rttm


def sizes(corpus):
    assert all(os.path.isfile(u.path) for u in corpus)
    return len(corpus), len(corpus.labels), len({u.speaker for u in corpus} - {None})


def test_columns_of_spans(tmp_path):
    touch(tmp_path, [f"ep{n}.wav" for n in range(1, 13)])
    rows = [(f"ep{s}.wav", f"{s}-{t}", 5 * t, 5 * t + 4, d, f"s{s}") for d, s, t in TAKES]
    header = "FileName,SegmentID,SegmentStart,SegmentEnd,SpeakerDialect,Speaker"
    corpus = load_corpus(table(tmp_path / "c.csv", header, rows), dialect_column="SpeakerDialect")
    assert sizes(corpus) == (36, 3, 12) and (corpus[1].start, corpus[1].end) == (5, 9)


@pytest.mark.parametrize(
    ("header", "options", "span", "named"),
    [
        ("start,duration", {}, (2, 5), ""),
        ("offset,duration", {}, (2, 5), ""),
        ("onset,offset", {}, (2, 3), ""),
        ("von,bis", {"start_column": "von", "end_column": "bis"}, (2, 3), ""),
        ("clip_begin_at,turnEnd", {}, (0, None), "--start-column clip_begin_at"),
        ("Subject No,extended", {}, (0, None), "--speaker-column 'Subject No'"),
        ("speaker_age,duration", {}, (0, None), ""),
    ],
)
def test_a_column_like_a_time_or_a_speaker_is_used_or_named(
    header, options, span, named, tmp_path, caplog
):
    (row,) = load_corpus(table(tmp_path / "c.csv", f"path,{header}", [("a.wav", 2, 3)]), **options)
    assert (row.start, row.end) == span
    assert named in caplog.text if named else not caplog.text


def test_ids_that_start_again_are_asked_about_in_a_manifest(tmp_path):
    touch(tmp_path, [f"ep{n}.wav" for n in range(1, 13)])
    rows = [(f"ep{s}.wav", t, t + 1, d, f"Speaker{s % 2}") for d, s, t in TAKES]
    path = table(tmp_path / "c.csv", "path,start,end,dialect,speaker", rows)
    for work in (
        isogloss.train,
        isogloss.audit,
        isogloss.compare,
        lambda x: load_corpus(x).split(),
    ):
        with pytest.raises(CorpusError, match=r"Every speaker id stands .* --speaker-ids per-file"):
            work(path)
    counts = {
        x: sizes(load_corpus(path, speaker_ids=x))[2] for x in ("shared", "per-dialect", "per-file")
    }
    assert counts == {"shared": 2, "per-dialect": 6, "per-file": 12}
    assert load_corpus(path, speaker_ids="shared").reading.question is None


@pytest.mark.parametrize(
    ("name", "options", "speakers"),
    [
        (lambda d, s, t: f"{d}/speaker_{s % 4}/{t}.wav", {}, 12),
        (lambda d, s, t: f"{d}/speaker_{s % 4}/{t}.wav", {"speaker_ids": "shared"}, 4),
        (lambda d, s, t: f"{d}/data/category/G{s:05}/S{t}.wav", {}, 12),
        (lambda d, s, t: f"{d}/{['female', 'male'][s % 2]}/x_{s}_{t}.wav", {}, 0),
        (
            lambda d, s, t: f"{d}/{['female', 'male'][s % 2]}/x_{s}_{t}.wav",
            {"pattern": "*_{speaker}_*"},
            12,
        ),
        (lambda d, s, t: f"{d}/{['train', 'test'][s % 2]}/{s}/{t}.wav", {}, 12),
        (lambda d, s, t: f"{d}/X_{s:05}_{t}.wav", {"pattern": "{dialect}/*_{speaker}_*"}, 12),
        (lambda d, s, t: f"{s}/{d}-{t}.wav", {"pattern": "{speaker}/{dialect}-*.wav"}, 12),
    ],
)
def test_folders(name, options, speakers, tmp_path):
    lay_out(tmp_path, name)
    table(tmp_path / "coast/line_index.csv", "", [("XX001", " x_1_0", " Some words")])
    corpus = load_corpus(tmp_path, **options)
    assert sizes(corpus) == (36, 3, speakers) and corpus.labels == DIALECTS
    assert all(u.gender == Path(u.path).parent.name for u in corpus if "male" in u.path)


def test_a_pattern_that_does_not_fit(tmp_path, caplog):
    touch(tmp_path, ["a/x_1_young.wav", "a/stray.wav"])
    stray, fitting = load_corpus(tmp_path, pattern="x_{speaker}_{age}")
    assert (stray.dialect, fitting.speaker, fitting.columns) == (None, "1", (("age", "young"),))
    assert "does not fit 1 files" in caplog.text
    with pytest.raises(CorpusError, match="fits none"):
        load_corpus(tmp_path, pattern="y_{speaker}")
    for pattern in ("{speaker", "*", "{a b}"):
        with pytest.raises(OptionError):
            load_corpus(tmp_path, pattern=pattern)


SPEAKER_TABLES = {
    "spaces": "ID  AGE  GENDER  ACCENTS  REGION\n"
    + "".join(f"{900 + s}  30  {'FM'[s % 2]}    {d}    Upper  Town\n" for d, s in PEOPLE),
    "csv": "Survey\n\nSpeaker;Sex;Dialect;AGE;REGION\n"
    + "".join(f"P{900 + s} ;{'FM'[s % 2]};{d};30;Upper  Town\n" for d, s in PEOPLE)
    + "Total;;;;\n",
    "markdown": "|Speaker|Gender|Accent|AGE|REGION|\n|---|---|---|---|---|\n"
    + "".join(f"|p{900 + s}|{'FM'[s % 2]}|{d}|30|Upper  Town|\n" for d, s in PEOPLE),
}


@pytest.mark.parametrize("form", SPEAKER_TABLES)
@pytest.mark.parametrize("name", ["p{s}/p{s}_{t}.wav", "p{s}/wav/line{t}.wav", "all/p{s}_{t}.wav"])
def test_a_table_of_speakers(form, name, tmp_path):
    lay_out(tmp_path / "audio", lambda d, s, t: name.format(s=900 + s, t=t))
    (tmp_path / "speakers.txt").write_text(SPEAKER_TABLES[form])
    corpus = load_corpus(tmp_path / "audio", speakers=tmp_path / "speakers.txt")
    assert sizes(corpus) == (36, 3, 12)
    assert (corpus[0].dialect, corpus[0].gender) == ("coast", "male")
    assert corpus[0].columns == (("AGE", "30"), ("REGION", "Upper  Town"))


def test_folders_of_speakers_are_not_taken_for_dialects_in_silence(tmp_path, caplog):
    lay_out(tmp_path, lambda d, s, t: f"S{s:02}/wav/line{t}.wav")
    assert sizes(load_corpus(tmp_path)) == (36, 12, 0) and "--speakers" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speaker,dialect\nzed,coast\n", "names no speaker"),
        ("speaker,dialect\ns1,coast\nS1,hills\n", "row 3: S1 stands twice"),
        ("speaker,dialect\ns1,hills\n", "coast in the corpus, and hills in"),
        ("s1,coast\n", "needs a header"),
        ("speaker,dialect\ns1,coast,north\n", "3 cells under 2"),
    ],
)
def test_a_table_of_speakers_that_does_not_fit(text, message, tmp_path):
    (tmp_path / "speakers.csv").write_text(text)
    manifest = table(tmp_path / "c.csv", "path,dialect,speaker", [("a.wav", "coast", "s1")])
    with pytest.raises(CorpusError, match=message):
        load_corpus(manifest, speakers=tmp_path / "speakers.csv")


def test_names_without_an_extension(tmp_path):
    touch(tmp_path, [f"recordings/{d}{s}.{'wav' if s % 2 else 'mp3'}" for d, s in PEOPLE])
    rows = [("coast", "coast", 99), *((f"{d}{s}", d, s) for d, s in PEOPLE)]
    table(tmp_path / "speakers.csv", "filename,native_language,speakerid", rows)
    flags = ["--dialect-column", "native_language", "--json"]
    lost, found = (
        json.loads(run_cli("info", "speakers.csv", *flags, *more, cwd=tmp_path).stdout)
        for more in ([], ["--audio-folder", "recordings"])
    )
    assert (len(lost["missing"]), found["missing"]) == (13, ["recordings/coast"])
    assert found["roles"]["speaker"] == "the column speakerid"
    assert len(load_corpus(tmp_path / "speakers.csv", audio_folder="recordings")) == 13
    named = [(f"recordings/{name}", *rest) for name, *rest in rows[1:]]
    assert sizes(load_corpus(table(tmp_path / "c.csv", "path,dialect,speaker", named))) == (
        12,
        3,
        12,
    )


def test_an_audio_folder_takes_another_machines_paths_and_never_guesses(tmp_path):
    touch(tmp_path, ["here/a/x.flac", "here/b/x.flac"])
    path = table(tmp_path / "c.csv", "path", [["/data/b/x.wav"], ["C:\\a\\x.wav"]])
    found = load_corpus(path, audio_folder=tmp_path / "here")
    assert [Path(u.path).parent.name for u in found] == ["b", "a"]
    with pytest.raises(CorpusError, match="could be"):
        load_corpus(table(path, "path", [["x"]]), audio_folder=tmp_path / "here")


def test_paths_from_the_projects_root(tmp_path):
    lay_out(tmp_path, lambda d, s, t: f"data/{d}/G{s}/S{t}.wav")
    rows = [(f"data/{d}/G{s}/S{t}.wav", d, s) for d, s, t in TAKES]
    path = table(tmp_path / "data/all.tsv", "audio_path,label,speaker", rows, "\t")
    assert sizes(load_corpus(path)) == (36, 3, 12)


def test_kaldi_labels_by_recording_or_in_another_file(tmp_path):
    touch(tmp_path, [f"wav/v{s}.wav" for _, s in PEOPLE])
    dev = tmp_path / "dev"
    table(dev / "segments", "", [(f"v{s}_{t}", f"v{s}", t, t + 1) for _, s, t in TAKES], " ")
    table(dev / "wav.scp", "", [(f"v{s}", f"wav/v{s}.wav") for _, s in PEOPLE], " ")
    labels = table(dev / "utt2lang", "", [(f"v{s}", d) for d, s in PEOPLE], " ")
    assert sizes(load_corpus(dev)) == (36, 3, 0)
    labels.rename(dev / "utt2subdialect")
    with pytest.raises(CorpusError, match="Without a role: utt2subdialect"):
        isogloss.train(dev)
    assert sizes(load_corpus(dev, dialect_column="utt2subdialect")) == (36, 3, 0)
    table(labels, "", [("elsewhere", "coast")], " ")
    with pytest.raises(CorpusError, match="utt2lang names none"):
        load_corpus(dev)


def test_companions_and_converted_twins_are_not_recordings(tmp_path):
    lay_out(tmp_path, lambda d, s, t: f"{d}/G{s}/SA{t}.WAV")
    touch(tmp_path, ["coast/G1/SA0.WAV.wav", "coast/G1/SA1.f0", "coast/G1/SA2.WAV.pk"])
    for name in ("coast/G1/SA0.metadata", "hills/notes.done"):
        (tmp_path / name).write_text("SEX\tMale\n")
    assert sizes(load_corpus(tmp_path)) == (36, 3, 12)
    touch(tmp_path, ["coast/G1/unnamed", "coast/G1/odd.001"])
    assert len(load_corpus(tmp_path)) == 38


def test_a_stray_file_does_not_hide_files_of_tokens(tmp_path):
    (tmp_path / "EGY.words").write_text("u1 a b\n")
    (tmp_path / "notes.done").touch()
    assert load_corpus(tmp_path).labels == ("EGY",)


def test_elan_files_cut_a_folder_and_one_that_is_lacking_stops_nothing(tmp_path, caplog):
    touch(tmp_path, [f"{d}/p{s}/talk.wav" for d, s in [*PEOPLE, ("coast", 13), ("coast", 14)]])
    for d, s in PEOPLE:
        tiers = {"interviewer": [(0, 2, "so?")], "informant": [(2.5, 4, "well"), (4.1, 7.25, "")]}
        elan(tmp_path / f"{d}/p{s}/talk.eaf", tiers)
    elan(tmp_path / "coast/p14/talk.eaf", {"Informantin": [(0, 1, "ja")]})
    with pytest.raises(CorpusError, match=r"interviewer, informant.*--tier"):
        load_corpus(tmp_path)
    corpus = load_corpus(tmp_path, tier="informant")
    assert sizes(corpus) == (12, 3, 12) and {(u.start, u.end) for u in corpus} == {(2.5, 7.25)}
    assert "p13" in caplog.text and "p14" in caplog.text


@pytest.mark.parametrize(
    ("line", "file", "speaker"),
    [
        ("team call 1 0.5 2 <NA> <NA> speaker_0 <NA> <NA>", "team_call", "speaker_0"),
        ("call 2 1 0.5 2 <NA> <NA> Dr Ann Lee <NA> <NA>", "call_2", "Dr Ann Lee"),
        ("a 1 0.5 2 <NA> <NA> Dr Lee <NA>", "a", "Dr Lee"),
        ("a 1 0.5 2 <NA> <NA> Speaker 1 <NA> <NA>", "a", "Speaker 1"),
        ("a 1 0.5 2 <NA> adult_male 7 0.93 <NA>", "a", "7"),
        ("a 1 0.5 2 <NA> <NA> ann 1 <NA>", "a", "ann"),
        ("a\t1\t0.5\t2\tNA\tNA\tann\tNA\tNA", "a", "ann"),
        ("a 1 0.5 2 <NA> <NA> 7", "a", "7"),
    ],
)
def test_spaces_in_an_rttms_names(line, file, speaker, tmp_path):
    (tmp_path / "t.rttm").write_text(f"SPEAKER {line}\n")
    assert read_rttm(tmp_path / "t.rttm") == {file: {speaker: ((0.5, 2.5),)}}


def test_one_stray_byte_is_named(tmp_path):
    (tmp_path / "c.csv").write_bytes("path,dialect\na.wav,Bắc\nb.wav,Bắc".encode() + b"\xe9\n")
    with pytest.raises(CorpusError, match="line 3"):
        load_corpus(tmp_path / "c.csv")


def test_what_people_leave_around_a_table(tmp_path):
    (tmp_path / "c.csv").write_text("```csv\npath,dialect\na.wav,x\nTotal,1\n```\n")
    book = openpyxl.Workbook()
    for row in (["path", "dialect"], ["a.wav", "x"], ["TOTAL:", 1]):
        book.active.append(row)
    book.active["XFD2"] = "note"
    book.save(tmp_path / "c.xlsx")
    for name in ("c.csv", "c.xlsx"):
        assert [(u.id, u.dialect, u.columns) for u in load_corpus(tmp_path / name)] == [
            ("a", "x", ())
        ]


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"ooBinaryFile\x08TextGrid\0\0", "binary"),
        ('"Praat chronological TextGrid text file"'.encode("utf-16"), "chronological"),
    ],
)
def test_praats_other_textgrids_get_the_right_advice(content, kind, tmp_path):
    touch(tmp_path, ["x/a.wav"])
    (tmp_path / "x/a.TextGrid").write_bytes(content)
    with pytest.raises(CorpusError, match=f"{kind} TextGrid.*Save as text file"):
        load_corpus(tmp_path)


def test_a_refusal_says_which_role_went_to_what(tmp_path):
    rows = [(f"{s}.wav", "vi", s, d) for d, s in PEOPLE]
    path = table(tmp_path / "c.csv", "path,label,speaker,region", rows)
    done = run_cli("train", path, "-o", tmp_path / "m")
    assert done.returncode == 2 and "12 rows, 1 dialect, 12 speakers" in done.stderr.splitlines()[0]
    for part in ("dialect from the column label", "Without a role: region", "--dialect-column"):
        assert part in " ".join(done.stderr.split("Error")[1].split())


def spaced(header, rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in [header.split(","), *rows])


# The files of each corpus that the manual names: a recording's name, and any tables.
MANUAL = {
    "VCTK": (
        lambda d, s, t: f"wav48_silence_trimmed/p{900 + s}/p{900 + s}_00{t}_mic1.flac",
        {"speaker-info.txt": SPEAKER_TABLES["spaces"]},
    ),
    "L2-ARCTIC": (
        lambda d, s, t: f"l2arctic/P{900 + s}/wav/arctic_a000{t}.wav",
        {"speakers.csv": SPEAKER_TABLES["csv"]},
    ),
    "TIMIT": (lambda d, s, t: f"TIMIT/TRAIN/DR{DIALECTS.index(d) + 1}/FAB{s}/SX{t}.WAV", {}),
    "Speech Accent Archive": (
        lambda d, s, t: f"recordings/recordings/{d}{s}{t}.mp3",
        {
            "speakers_all.csv": spaced(
                "age,age_onset,filename,native_language,sex,speakerid",
                [(30, 9, f"{d}{s}{t}", d, "male", s) for d, s, t in TAKES],
            )
        },
    ),
    "OpenSLR 83": (lambda d, s, t: f"slr83/{d}_english_male/{d[:2]}m_{s:05}_{t:011}.wav", {}),
    "CORAAL": (lambda d, s, t: f"coraal/{d[:3].upper()}_se0_ag1_f_{s % 4:02}_{t}.wav", {}),
    "ADI17": (
        lambda d, s, t: f"wav/{s}_{t}.wav",
        {
            "data/dev/wav.scp": "".join(f"{s}_{t} wav/{s}_{t}.wav\n" for _, s, t in TAKES),
            "data/dev/utt2lang": "".join(f"{s}_{t} {d}\n" for d, s, t in TAKES),
        },
    ),
    "KeSpeech": (
        lambda d, s, t: f"Audio/{s}_{t}.wav",
        {
            f"Tasks/SubdialectID/train/{name}": "".join(
                f"{s}_{t} {form.format(d=d, s=s, t=t)}\n" for d, s, t in TAKES
            )
            for name, form in (
                ("wav.scp", "Audio/{s}_{t}.wav"),
                ("utt2spk", "{s}"),
                ("utt2subdialect", "{d}"),
            )
        },
    ),
    "AfriSpeech": (
        lambda d, s, t: f"audio/train/{d}/u{s}/{t}.wav",
        {
            "transcripts/train.csv": spaced(
                "idx,user_ids,accent,audio_paths,duration",
                [(t, f"id{s}", d, f"/AfriSpeech-100/train/u{s}/{t}.wav", 4) for d, s, t in TAKES],
            )
        },
    ),
}


@pytest.mark.parametrize("name", MANUAL)
def test_the_manuals_command_for_a_published_corpus(name, tmp_path, monkeypatch):
    from typer.testing import CliRunner

    from isogloss.cli import app

    recording, tables = MANUAL[name]
    lay_out(tmp_path, recording)
    for file, text in tables.items():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(text)
    lines = (ROOT / "docs/corpora.md").read_text().splitlines()
    (line,) = (line for line in lines if line.startswith(f"| {name} |"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("isogloss.cli.show_notes", lambda: None)
    monkeypatch.setattr("isogloss.core.options.RunOptions.may_spawn", False)
    done = CliRunner().invoke(
        app, [*shlex.split(line.split("`")[1])[1:], "--json"], catch_exceptions=False
    )
    facts = json.loads(done.stdout)
    assert (facts["rows"], len(facts["dialects"]), facts["missing"]) == (36, 3, [])
    assert facts["speakers"] == (0 if name == "ADI17" else 12) and not facts["question"]
