"""Frames and data sets in memory, and files that the real toolkits wrote."""

from pathlib import Path

import pytest
from helpers import QUICK, decode, write_audio

import isogloss

pytestmark = pytest.mark.extras


@pytest.fixture
def columns(held_out):
    rows = held_out.utterances[::4]
    return {
        "path": [u.path for u in rows],
        "dialect": [u.dialect for u in rows],
        "speaker": list(range(len(rows))),
        "age": [None, *range(30, 29 + len(rows))],
        "phones": [["a", "b"]] * len(rows),
    }


def check(corpus, columns):
    assert [(u.dialect, u.speaker) for u in corpus] == [
        (x, str(i)) for i, x in enumerate(columns["dialect"])
    ]
    assert [dict(u.columns)["age"] for u in corpus][:2] == ["", "30"]
    assert corpus[0].stream("phones").text == "a b"


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_is_a_corpus(library, columns, model):
    frame = pytest.importorskip(library).DataFrame(columns)
    check(isogloss.load_corpus(frame), columns)
    assert [x.path for x in isogloss.identify(model, frame)] == columns["path"]
    assert isogloss.evaluate(model, frame).figures.speakers == len(frame)
    assert isogloss.train(frame, "gmm:mixtures=2", audit=False).labels == model.labels


def test_pandas_own_kinds_of_cell(columns):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(columns).convert_dtypes().set_index("speaker")
    frame["end"] = pandas.to_timedelta(1.5, "s")
    check(corpus := isogloss.load_corpus(frame), columns)
    assert corpus[0].end == 1.5


def test_results_as_frames(columns, model, training):
    frame = pytest.importorskip("pandas").DataFrame(columns)
    answers = isogloss.identify(model, frame).to_pandas()
    assert (
        answers.age.mean() == frame.age.mean()
        and list(answers.corpus_dialect) == columns["dialect"]
    )
    assert answers.filter(like="p_").sum(axis=1).tolist() == pytest.approx(
        [1] * len(frame), abs=1e-3
    )
    evaluation = isogloss.evaluate(model, frame)
    trials = evaluation.to_pandas()
    assert (trials.truth == trials.answer).mean() == pytest.approx(evaluation.accuracy)
    (row,) = isogloss.compare(training, QUICK, test=frame).to_pandas().itertuples()
    assert row.system == QUICK and row.cllr_low < row.cllr < row.cllr_high
    assert isogloss.embed(model, frame, dims=3).to_pandas().filter(regex="^v").shape == (12, 3)
    assert [u.path for u in isogloss.load_corpus(training.to_pandas())] == [
        u.path for u in training
    ]


def test_a_hugging_face_dataset_and_its_shards(columns, model, tmp_path):
    datasets = pytest.importorskip("datasets")
    paths = columns.pop("path")
    audio = [
        {"bytes": Path(x).read_bytes() if i % 2 else None, "path": x} for i, x in enumerate(paths)
    ]
    dataset = datasets.Dataset.from_dict(columns | {"audio": audio}).class_encode_column("dialect")
    dataset = dataset.cast_column("audio", datasets.Audio(decode=False))
    for name in ("data/train/0000", "default/test/0000", "data/en_us/dev-00000-of-00001"):
        dataset.to_parquet(tmp_path / f"{name}.parquet")
    expected = [x.probabilities for x in isogloss.identify(model, paths)]
    for corpus in (
        dataset,
        *(isogloss.load_corpus(tmp_path, split=x) for x in ("train", "test", "dev")),
    ):
        assert [x.probabilities for x in isogloss.identify(model, corpus)] == expected
    check(isogloss.load_corpus(dataset), columns)
    assert [u.speaker for u in isogloss.load_corpus(dataset.select([3, 1]))] == ["3", "1"]
    with pytest.raises(isogloss.CorpusError, match="Choose one split"):
        isogloss.train(datasets.DatasetDict(train=dataset))


def test_what_lhotse_writes(held_out, tmp_path):
    lhotse = pytest.importorskip("lhotse")
    samples = decode(held_out[0].path)
    files = [write_audio(tmp_path / "a b.flac", samples, codec="flac"), tmp_path / "two.wav"]
    pytest.importorskip("soundfile").write(files[1], [[x, x] for x in samples], 16_000)
    recordings = lhotse.RecordingSet.from_recordings(
        lhotse.Recording.from_file(file, f"r{i}") for i, file in enumerate(files)
    )
    supervisions = lhotse.SupervisionSet.from_segments(
        lhotse.SupervisionSegment(f"s{i}", f"r{i}", 0.5, 1, i, "hi", "English", f"p{i}", "f")
        for i in range(2)
    )
    cuts = lhotse.CutSet.from_manifests(recordings, supervisions).to_eager()
    for cut, accent in zip(cuts, ("north", "south"), strict=True):
        cut.accent = accent
    cuts.to_file(tmp_path / "cuts.jsonl.gz")
    lhotse.kaldi.export_to_kaldi(recordings, supervisions, tmp_path / "kaldi")
    assert isogloss.load_corpus(tmp_path / "cuts.jsonl.gz").labels == ("north", "south")
    for name in ("cuts.jsonl.gz", "kaldi"):
        first, second = isogloss.load_corpus(tmp_path / name)
        assert (first.path, first.speaker, first.gender, first.end) == (
            str(files[0]),
            "p0",
            "female",
            1.5,
        )
        assert (second.path, second.channel) == (str(files[1]), 1)
