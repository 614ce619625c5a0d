"""Whatever a reader is given, it gives a result or an IsoglossError, in bounded time and memory.

Each test damages valid files in ways that Hypothesis chooses. They are seeded and quick; with
FUZZ_SECONDS set, each instead tries new inputs for that much processor time.
"""

import io
import json
import os
import resource
import shutil
import time
import zipfile
from contextlib import suppress

import layouts
import pytest
from helpers import ROOT, SPEECH, decode, write_audio
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from token_data import write_but

import isogloss
from isogloss.core.options import CompareOptions
from isogloss.corpus.turns import read_rttm
from isogloss.evaluation.score_files import read_scores
from isogloss.frontends.but.folder import read_folder
from isogloss.reports.summaries import model_summary
from isogloss.training.recipe import make_recipe

FUZZ_SECONDS = float(os.environ.get("FUZZ_SECONDS", 0))
MOST_SECONDS, MOST_GROWTH_KB = 10, 500_000  # for one input of some kilobytes

SCRAPS = [
    *(bytes([byte]) for byte in b"\0\n\r\t \"',;|:.-=/\\#[]{}()<>!*%@0\xff\xe9"),
    *b"nan NaN inf -inf 1e999 -1 null true [] {} ".split(),
    *b"n/a 1:00 path start end /// ../ \xef\xbb\xbf".split(),
    *(x.encode() for x in ("²", "٣", "é", "\u2028", "\\ud800", "\\u0000", "9" * 5000, "a" * 5000)),
    b"[" * 2000,
    b"\xff\xff\xff\x7f",
]
VALUES = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(), st.floats(), st.text(max_size=4))
    | st.sampled_from([10**400, "\0", "\ud800", "file", "command", "~/a", "a:1"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


def with_edits(data, content):
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content)))
        end = start + data.draw(st.sampled_from([0, 1, 2, 4, 12, 40, len(content)]))
        other = data.draw(st.integers(0, len(content)))
        new = data.draw(
            st.sampled_from([b"", content[other : other + 40], *SCRAPS]) | st.binary(max_size=4)
        )
        if data.draw(st.booleans()):  # which keeps the offsets of a binary file
            end = start + len(new)
        content = content[:start] + new + content[end:]
    return content


def with_value(data, value):
    """Some part of a JSON value, replaced or removed."""
    if not isinstance(value, dict | list) or not value or data.draw(st.integers(0, 5)) == 0:
        return data.draw(VALUES)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    if data.draw(st.integers(0, 7)):
        value[key] = with_value(data, value[key])
    else:
        del value[key]
    return value


def damaged(data, name, content):
    if name.endswith((".xlsx", ".isogloss")) and data.draw(st.integers(0, 4)):
        with (
            zipfile.ZipFile(io.BytesIO(content)) as old,
            zipfile.ZipFile(out := io.BytesIO(), "w") as new,
        ):
            chosen = data.draw(st.sampled_from(old.namelist()[:1] * 10 + old.namelist()))
            for member in old.namelist():
                own = old.read(member)
                new.writestr(member, damaged(data, member, own) if member == chosen else own)
        return out.getvalue()
    if name.endswith((".json", ".jsonl")) and data.draw(st.booleans()):
        lines = [content] if name == "model.json" else content.splitlines()
        at = data.draw(st.integers(0, len(lines) - 1))
        lines[at] = json.dumps(with_value(data, json.loads(lines[at]))).encode()
        return b"\n".join(lines)
    return with_edits(data, content)


def fuzz(cases):
    """`cases` are (a reader without arguments, the files that it reads)."""
    originals = {path: path.read_bytes() for _, paths in cases for path in paths}
    for read, _ in cases:
        read()
    inputs = 0

    @settings(
        max_examples=1000 if FUZZ_SECONDS else 100,
        derandomize=not FUZZ_SECONDS,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    @given(st.data())
    def check(data):
        nonlocal inputs
        read, paths = data.draw(st.sampled_from(cases))
        path, inputs = data.draw(st.sampled_from(paths)), inputs + 1
        path.write_bytes(damaged(data, path.name, originals[path]))
        began, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        try:
            with suppress(isogloss.IsoglossError):
                read()
        finally:
            path.write_bytes(originals[path])
        assert time.process_time() - began < MOST_SECONDS
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak < MOST_GROWTH_KB

    end = time.process_time() + FUZZ_SECONDS
    check()
    while time.process_time() < end:
        check()
    print(f"{inputs:,} inputs")


def corpus_case(source, **options):
    def read():
        for u in isogloss.load_corpus(source, **options):
            assert 0 <= u.start < (float("inf") if u.end is None else u.end) and isinstance(
                u.id, str
            )

    folder = source if source.is_dir() else source.parent
    return read, sorted(p for p in folder.rglob("*") if p.is_file() and p.suffix != ".opus")


def unzipped(path):
    lines = isogloss.corpus.text.read_text(path).splitlines()
    path.unlink()
    return layouts.write_lines(path.with_suffix(""), lines)


@pytest.fixture
def rows(corpus):
    return corpus.utterances[::70]


def test_tables(rows, tmp_path):
    spans = [
        "A title",
        "path;dialect;start;end;channel;phones",
        'a.wav;"x;y";0,5;1:02.5;A;a b',
        "b.wav;z;;;;c",
    ]
    (tmp_path / "excel").mkdir()
    fuzz(
        [
            corpus_case(layouts.write_lines(tmp_path / "csv/c.csv", spans)),
            corpus_case(layouts.common_voice(tmp_path / "cv", rows)),
            corpus_case(layouts.excel(tmp_path / "excel", rows)),
        ]
    )


def test_json_manifests(rows, tmp_path):
    for path in layouts.lhotse_supervisions(tmp_path / "pair", rows).iterdir():
        unzipped(path)
    fuzz(
        [
            *(
                corpus_case(write(tmp_path / write.__name__, rows))
                for write in (layouts.json_lines, layouts.nemo, layouts.audio_folder)
            ),
            corpus_case(unzipped(layouts.lhotse_cuts(tmp_path / "cuts", rows))),
            corpus_case(layouts.lhotse_cuts(tmp_path / "zipped", rows)),
            corpus_case(tmp_path / "pair"),
        ]
    )


def test_kaldi_folders(rows, tmp_path):
    data = layouts.kaldi(tmp_path, rows)
    layouts.write_lines(
        data / "wav.scp", ["a a.wav", "b sph2pipe -f wav -c 2 b.sph |", "c x.ark:12"]
    )
    layouts.write_lines(data / "segments", [f"{rows[0].id} a 0.5 2", "v b 1 -1 0", "w c 0 1"])
    fuzz([corpus_case(data)])


def test_textgrids_and_turns(rows, tmp_path):
    lines = [f"SPEAKER a 1 {i}.5 2 <NA> <NA> s{i % 2} <NA> <NA>" for i in range(3)]
    turns = layouts.write_lines(tmp_path / "t.rttm", lines)
    fuzz(
        [
            corpus_case(layouts.textgrids(tmp_path / "grids", rows)),
            (lambda: read_rttm(turns), [turns]),
        ]
    )


def test_transcripts(tmp_path):
    files = {
        "A.phones": ["u1 a b c", "u2"],
        "B.phones.mlf": [
            "#!MLF!#",
            '"*/u3.lab"',
            "0 100000 a -1.5",
            '100000 200000 "\\351"',
            "///",
            "b",
            ".",
        ],
        "C.phones.ctm": [";; note", "u4 1 0.5 0.1 a", "u4 1 * * <ALT_BEGIN>", "u4 2 0.7 0.1 b 0.9"],
        "utt2spk": ["u1 s1"],
    }
    for name, lines in files.items():
        layouts.write_lines(tmp_path / "tokens" / name, lines)
    manifest = layouts.write_lines(tmp_path / "c.csv", ["path,start,end,channel", "u4.wav,0,1,0"])
    read, _ = corpus_case(
        manifest, transcripts={"phones": (ctm := tmp_path / "tokens/C.phones.ctm")}
    )
    fuzz([corpus_case(tmp_path / "tokens"), (read, [ctm])])


def test_score_files(tmp_path):
    files = {
        "wide.csv": ["id,p_A,p_B", "u1,0.25,0.75", "u2,1,0"],
        "long": ["A u1 -1.5", "B u1 2", "A u2 0", "B u2 -3"],
        "x.jsonl": [{"id": "u1", "probabilities": {"A": 0.5, "B": 0.5}}] * 2,
    }
    paths = [layouts.write_lines(tmp_path / name, lines) for name, lines in files.items()]
    fuzz([(lambda path=path: read_scores(path, ["A", "B"]), [path]) for path in paths])


def test_recipes_and_system_specs(tmp_path):
    shutil.copytree(ROOT / "recipes", tmp_path, dirs_exist_ok=True)
    paths, nothing = sorted(tmp_path.glob("*.toml")), isogloss.Corpus([])
    spec = layouts.write_lines(
        tmp_path / "spec", ["encoder:model=a/b@c,layer=3", "prsvm:tokens=units,c=1"]
    )

    def read_specs():
        make_recipe(
            nothing, spec.read_text("latin-1").split("\n")[:2], None, None, {}, CompareOptions
        )

    cases = [
        (lambda p=p: make_recipe(nothing, None, None, p, {}, CompareOptions), [p]) for p in paths
    ]
    fuzz([*cases, (read_specs, [spec])])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # altered parameters may overflow
def test_model_files(model_file, tmp_path):
    def use(path):
        model = isogloss.load_model(path)
        model_summary(model, detailed=True)
        json.dumps(model.identify(speech, 16_000, jobs=1).to_dict(), allow_nan=False)

    speech = decode(SPEECH)[:24_000]
    sources = (
        model_file,
        ROOT / "tests/golden/v1-acoustic.isogloss",
        ROOT / "tests/golden/v2-units.isogloss",
    )
    paths = [tmp_path / shutil.copy(source, tmp_path) for source in sources]
    fuzz([(lambda path=path: use(path), [path]) for path in paths])


def test_recogniser_folders(tmp_path):
    folders = [write_but(tmp_path / str(text), text=text, hidden=4) for text in (False, True)]
    fuzz(
        [
            (lambda x=x: read_folder(x), sorted(filter(os.path.isfile, x.rglob("*"))))
            for x in folders
        ]
    )


def test_audio(tmp_path):
    codecs = {"wav": "pcm_s16le", "flac": "flac", "mp3": "mp3", "m4a": "aac", "opus": "libopus"}
    speech = decode(SPEECH)[:2000]
    paths = [write_audio(tmp_path / f"a.{name}", speech, codec=x) for name, x in codecs.items()]
    fuzz(
        [
            (lambda p=p, start=start: decode(p, 8000, start), [p])
            for p in paths
            for start in (0, 0.05)
        ]
    )
