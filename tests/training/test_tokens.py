import json
import tracemalloc

import numpy as np
import pytest
from helpers import QUICK, ROOT, SHARED, SPEECH, needs_shared, probabilities, run_cli
from token_data import COLUMNS, ngrams, strings, write_but, write_token_files

import isogloss
from isogloss import CorpusError, OptionError, Stream, Utterance
from isogloss.corpus.textgrid import parse_textgrid
from isogloss.stats.ngrams import token_keys


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("tokens")
    return write_token_files(root / "train", 90), write_token_files(root / "test", 30, seed=1)


@pytest.fixture(scope="module")
def token_model(folders):
    return isogloss.train(folders[0])


def test_the_default_fuses_every_stream_and_survives_saving(token_model, folders, tmp_path):
    assert [p.source.options.tokens for p in token_model.parts] == ["phones", "words"]
    evaluation = isogloss.evaluate(token_model, folders[1])
    assert evaluation.accuracy > 0.9
    token_model.save(tmp_path / "m")
    results = {r.id: r for r in isogloss.identify(isogloss.load_model(tmp_path / "m"), folders[1])}
    found = probabilities(token_model, [results[name] for name in evaluation.scores.ids])
    expected = np.exp(evaluation.scores.matrix)
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True), atol=1e-5)
    assert "seconds" not in results["s1u0"].to_dict()


@pytest.mark.parametrize(
    "system",
    ["prlm", *(f"prsvm:{','.join(f'{k}={v}' for k, v in c.items())}" for c in COLUMNS.values())],
)
def test_empty_and_unseen_strings(system, folders):
    model = isogloss.train(folders[0], system, tokens="phones")
    text = strings(1, seed=5)[0][0]
    empty, unseen, single, mixed = (
        model.identify(tokens={"phones": x}) for x in ("", "q w x y z", "a", text + " zz")
    )
    assert (empty.status, unseen.status, mixed.dialect) == ("no_speech", "unknown", "EGY")
    assert max(single.probabilities.values()) < 0.8
    assert np.isfinite(probabilities(model, [unseen, single, mixed])).all()


def test_one_empty_stream_leaves_the_answer_to_the_others(token_model, folders):
    rows = isogloss.load_corpus(folders[1])
    for kept, empty in (("phones", "words"), ("words", "phones")):
        found = [token_model.identify(tokens={kept: u.stream(kept).text, empty: ""}) for u in rows]
        assert np.isfinite(probabilities(token_model, found)).all()
        right = np.mean([r.dialect == u.dialect for r, u in zip(found, rows, strict=True)])
        assert kept == "words" or right > 0.9  # the words here have next to no weight


def test_every_row_is_trained_on_or_reported(folders, caplog):
    rows = list(isogloss.load_corpus(folders[0]))
    empty = rows[1]._replace(id="empty", streams=(Stream("phones", ""),))
    lacking = rows[2]._replace(id="lacking", streams=rows[2].streams[1:])
    same_id = rows[-1]._replace(id=rows[3].id, streams=(Stream("phones", "a b d"),))
    conflict = rows[0]._replace(dialect="NOR")
    model = isogloss.train([*rows, empty, lacking, same_id, conflict], "prsvm:tokens=phones")
    assert model.record.skipped == 4 and model.record.held_out.recordings == 90
    for message in ("empty (EGY): no tokens", "no stream of 'phones'", "under another dialect"):
        assert message in caplog.text


def test_a_missing_stream_or_missing_audio_is_refused(token_model, model, folders, training):
    rows = [u._replace(streams=u.streams[:1]) for u in isogloss.load_corpus(folders[1])]
    for work in (isogloss.evaluate, isogloss.identify, isogloss.adapt):
        with pytest.raises(CorpusError, match="'words', but the input has only 'phones'"):
            work(token_model, rows)
        with pytest.raises(CorpusError, match="needs audio"):
            work(model, [u._replace(dialect="english") for u in rows])
    with pytest.raises(CorpusError, match="has only audio"):
        isogloss.train(training, "prsvm:tokens=phones")
    results = isogloss.identify(token_model, [rows[0], isogloss.load_corpus(folders[1])[1]])
    assert [result.status for result in results] == ["error", "ok"]
    with pytest.raises(CorpusError, match="trained on 90"):
        isogloss.evaluate(token_model, folders[0])
    with pytest.raises(OptionError, match="not a recogniser's folder"):
        isogloss.train(training, "prsvm:tokens=/no/such/folder")


def test_the_language_model_is_the_formula_and_sums_to_one(folders):
    part = isogloss.train(folders[0], "prlm:tokens=phones,order=2,smoothing=5").parts[0]
    rows = list(isogloss.load_corpus(folders[0]))
    bags = [(u.dialect, ngrams(u.stream("phones").text + " END", 2)) for u in rows]

    def count(gram, dialects=("GLF",)):
        return sum(
            sum(n for g, n in bag.items() if g == gram or (not gram and len(g) == 1))
            for d, bag in bags
            if d in dialects
        )

    def chance(history, token):
        everyone = ("EGY", "GLF", "NOR")
        unigram = (count((token,)) + 5 * count((token,), everyone) / count((), everyone)) / (
            count(()) + 5
        )
        return (count((history, token)) + 5 * unigram) / (count((history,)) + 5)

    logs = part.system.log_probabilities(part.parameters, token_keys("a b"))
    assert np.exp(logs[0, 1, 1]) == pytest.approx(chance("a", "b"), rel=1e-5)
    assert sum(chance("a", token) for token in {*"aAbdeiklmnorstu", "END"}) == pytest.approx(1)


def test_units_need_no_set_up_and_fuse_with_given_tokens(training, held_out, tiny):
    model = isogloss.train(training, f"prsvm:model={tiny}")
    assert isogloss.evaluate(model, held_out).balanced_accuracy > 0.7
    (found,) = isogloss.transcribe(SPEECH, model)
    assert len(found.tokens) > 20 and all(
        a != b for a, b in zip(found.tokens, found.tokens[1:], strict=False)
    )

    def told(rows):
        return [u._replace(streams=(Stream("words", f"{u.dialect} speech"),)) for u in rows]

    fused = isogloss.train(told(training), [QUICK, "prsvm"])
    assert isogloss.evaluate(fused, told(held_out)).accuracy == 1
    assert [next(iter(r.probabilities)) for r in isogloss.identify(fused, told(held_out))] == [
        u.dialect for u in held_out
    ]


def test_every_format_of_phones_reads_back_the_same(tmp_path):
    folder = write_but(tmp_path / "but", units=("a", '"b', "c\\", ".", "é", "1"))
    (expected,) = isogloss.transcribe(SPEECH, str(folder))
    assert len(set(expected.tokens)) > 2
    for name in ("x.phones", "y.ctm", "z.mlf"):
        done = run_cli("phones", SPEECH, "none.wav", "--tokens", folder, "-o", tmp_path / name)
        assert done.returncode == 1 and "none.wav: no such file" in done.stderr
        ((stream,),) = (u.streams for u in isogloss.load_corpus(tmp_path / name))
        assert stream.text.split() == expected.tokens
        assert name == "x.phones" or list(stream.times) == expected.times
    run_cli("phones", tmp_path / "z.mlf", "--tokens", "tokens", "-o", tmp_path / "x.TextGrid")
    ((_, tier),) = parse_textgrid((tmp_path / "x.TextGrid").read_text())
    assert tier == [(*span, x) for span, x in zip(expected.times, expected.tokens, strict=True)]


def test_units_are_learned_from_the_inputs(held_out):
    found = list(isogloss.transcribe(held_out, "units,frames=mfcc,units=8"))
    assert {token for item in found for token in item.tokens} == {f"u{i}" for i in range(8)}
    assert all(np.all(np.diff(np.ravel(item.times)) >= 0) for item in found)
    (bare,) = isogloss.transcribe(
        [Utterance("x", "", streams=(Stream("phones", "a b"),))], "phones"
    )
    assert bare.tokens == ["a", "b"] and bare.times is None


@pytest.mark.parametrize("recipe", ["tables", "reduction", "alpha"])
def test_the_papers_recipes(recipe, folders, tmp_path):
    arguments = (
        "compare",
        folders[0],
        "--test",
        folders[1],
        "--recipe",
        ROOT / f"recipes/prsvm-{recipe}.toml",
    )
    if recipe == "reduction":
        systems = json.loads(run_cli(*arguments, "--tokens", "phones", "--json").stdout)["systems"]
        overlaps = [
            system["selection_overlap"] for system in systems if "selection_overlap" in system
        ]
        assert overlaps[0] == 1 > overlaps[-1] > 0.3
        return
    done = run_cli(*arguments, "--plot", tmp_path / "p.png")
    assert (tmp_path / "p.png").stat().st_size > 5000
    table = {line.split()[0]: line.split()[1:] for line in done.stdout.splitlines()[3:]}
    if recipe == "tables":
        rows = np.array([table[name] for name in ("phones", "words", "minEER", "avgEER")], float)
        assert rows.shape == (4, 7)
        np.testing.assert_allclose(
            rows[2:], [rows[:2].min(axis=0), rows[:2].mean(axis=0)], atol=0.11
        )
    else:
        assert float(table["0.16"][0]) < 30


@needs_shared
def test_arabic_phones():
    root = SHARED / "data/arabic-broadcast"
    model = isogloss.train(root / "train", "prsvm:tokens=phones")
    test = isogloss.load_corpus(root / "test")
    right = [
        r.dialect == u.dialect for r, u in zip(isogloss.identify(model, test), test, strict=True)
    ]
    assert len(right) == 1562 and np.mean(right) > 0.46


@pytest.mark.parametrize("option", [{"timeline": True}, {"channel": 0}, {"min_confidense": 0.9}])
def test_a_token_model_ignores_no_keyword(option, tmp_path):
    model = isogloss.train(write_token_files(tmp_path), "prlm:tokens=phones")
    with pytest.raises(isogloss.OptionError, match=next(iter(option))):
        model.identify(tokens={"phones": "a b"}, **option)


def test_memory_with_the_most_dialects(monkeypatch):
    monkeypatch.setattr("isogloss.stats.svm._MAX_PASSES", 2)  # more take no more memory
    random = np.random.default_rng(0)
    rows = [
        isogloss.Utterance(f"u{i}", "", f"d{i % 500}", streams=(isogloss.Stream("phones", text),))
        for i, text in enumerate(" ".join(map(str, x)) for x in random.integers(0, 26, (1000, 32)))
    ]
    tracemalloc.start()
    try:
        isogloss.train(rows, folds=2, jobs=2)
        assert tracemalloc.get_traced_memory()[1] < 1e9
    finally:
        tracemalloc.stop()
