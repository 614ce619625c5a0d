"""Audio classifiers of transformers as models, against the answers of transformers' pipeline."""

import json
import shutil
import urllib.request

import numpy as np
import pytest
from helpers import (
    SPEECH,
    check_front_end,
    decode,
    probabilities,
    serving,
    speech_of,
    write_talks,
)
from mock_hub import NEW, OLD, running_hub, use_hub
from safetensors.numpy import load_file, save_file
from scipy.special import softmax

import isogloss
from isogloss import CorpusError, ModelError
from isogloss.frontends import classifier
from isogloss.reports.origins import imported_summary
from isogloss.voices.windower import windower_for

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch", reason="needs the torch extra")
transformers = pytest.importorskip("transformers", reason="needs the torch extra")

LABELS = ("Scottish", "American", "English", "Caribbean")
NOTE = "uncalibrated until adapted with labels"


def write_classifier(folder, kind="wav2vec2", seed=0):
    torch.manual_seed(seed)
    common = {"id2label": dict(enumerate(LABELS)), "classifier_proj_size": 32}
    if kind == "whisper":
        sizes = {"d_model": 32, "encoder_layers": 1, "encoder_ffn_dim": 32}
        config = transformers.WhisperConfig(encoder_attention_heads=1, **sizes, **common)
        inputs = transformers.WhisperFeatureExtractor()
    else:
        sizes = {"hidden_size": 32, "num_hidden_layers": 1, "intermediate_size": 32}
        stem = {"conv_dim": [32, 32], "conv_kernel": [80, 8], "conv_stride": [80, 8]}
        config = transformers.Wav2Vec2Config(num_attention_heads=1, **sizes, **stem, **common)
        inputs = transformers.Wav2Vec2FeatureExtractor()
    network = transformers.AutoModelForAudioClassification.from_config(config)
    network.classifier.weight.data *= 500  # so that its answers differ
    network.save_pretrained(folder)
    inputs.save_pretrained(folder)
    return folder


def with_config(folder, **changes):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | changes))
    return folder


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    return write_classifier(tmp_path_factory.mktemp("classifier") / "accents")


@pytest.fixture(scope="module")
def imported(folder):
    return isogloss.load_model(folder)


@pytest.fixture(scope="module")
def some(corpus):
    """One recording of each speaker, in two halves."""
    return corpus.utterances[::8], corpus.utterances[4::8]


@pytest.mark.parametrize("kind", ["wav2vec2", "whisper"])
def test_it_gives_the_pipelines_answer_for_each_window_and_averages_them(
    tiny, kind, corpus, tmp_path
):
    folder = write_classifier(tmp_path / kind, kind)
    model, peer = isogloss.load_model(folder), transformers.pipeline("audio-classification", folder)
    assert model.labels == LABELS
    for samples, count in ((decode(SPEECH), 1), (speech_of(corpus, corpus[0].speaker), 2)):
        windows = list(windower_for(model.analysis, separate=False).run([samples]))
        scores = [{x["label"]: x["score"] for x in peer(window.samples)} for window in windows]
        logs = np.log([[own[label] for label in LABELS] for own in scores])
        expected = softmax(np.average(logs, 0, [window.speech_seconds for window in windows]))
        result = model.identify(samples, 16_000, voices="mix")
        assert len(windows) == count and np.ptp(expected) > 0.1
        np.testing.assert_allclose(probabilities(model, [result])[0], expected, atol=1e-4)
        assert result.status == "ok" and result.notes == (NOTE,)


def test_contract(folder):
    check_front_end(classifier.Classifier(classifier.ClassifierOptions(str(folder))), 8000)


def test_it_gets_speech_detection_voices_timelines_and_streams(imported, tmp_path):
    assert imported.identify(np.zeros(32_000), 16_000).status == "no_speech"
    talk = next(iter(write_talks(tmp_path).values())).path
    result = imported.identify(talk, timeline=True)
    assert len(result.voices) == 2 and {x.speaker for x in result.timeline} == {"voice1", "voice2"}
    assert "music" in result.notes[0] and result.notes[-1] == NOTE
    stream = imported.stream(16_000, error_rate=0.99)
    stream.push(decode(SPEECH))
    final = stream.finish()
    assert final.probabilities == pytest.approx(imported.identify(SPEECH).probabilities)
    assert final.notes == (NOTE,) and final.committed is None


def test_labels_calibrate_it(imported, some, tmp_path):
    before = isogloss.evaluate(imported, some[1])
    assert any(NOTE in note for note in before.notes) and "uncalibrated" in imported_summary(
        imported
    )
    isogloss.adapt(imported, some[0]).save(tmp_path / "m")
    adapted = isogloss.load_model(tmp_path / "m")
    after = isogloss.evaluate(adapted, some[1])
    # Its weights are random, so calibration must take it from sure and wrong to about 2 bits.
    assert before.cllr > 3 and after.cllr == pytest.approx(2, abs=0.3)
    assert adapted.identify(SPEECH).notes == () and not any(NOTE in note for note in after.notes)
    assert "Calibrated on 24 labelled" in imported_summary(adapted)
    with pytest.raises(CorpusError, match="was trained on"):
        isogloss.evaluate(adapted, some[0])


def test_with_labels_missing_only_its_confidence_changes(imported, some):
    answers = [result.dialect for result in isogloss.identify(imported, some[0])]
    rows = [u._replace(dialect=answer) for u, answer in zip(some[0], answers, strict=True)]
    rare = min(LABELS, key=answers.count)
    rows = [u for u in rows if u.dialect != rare]
    rows[0] = rows[0]._replace(dialect=rare)
    adapted = isogloss.adapt(imported, rows)
    assert not adapted.calibration.offsets.any() and adapted.calibration.weights[0] > 0
    assert [result.dialect for result in isogloss.identify(adapted, some[0])] == answers


def test_it_is_not_called_calibrated_without_enough_labels(imported, some, corpus):
    with pytest.raises(CorpusError, match="needs labelled recordings"):
        isogloss.adapt(imported, some[0], ignore_labels=True)
    with pytest.raises(CorpusError, match="of two dialects"):
        isogloss.adapt(imported, [u for u in some[0] if u.dialect == "english"])
    with pytest.raises(CorpusError, match=r"Unknown dialect 'welsh'.*--merge"):
        isogloss.adapt(imported, [some[0][0]._replace(dialect="welsh")])


def test_as_a_system_it_takes_the_corpuss_labels_by_name(folder, imported, some):
    rows = [u for u in some[0] if u.dialect in ("english", "scottish")]
    options = {"calibrate": False, "audit": False, "folds": 2, "detector": "neural", "window": 10}
    model = isogloss.train(rows, f"classifier:model={folder}", band="wide", **options)
    assert model.parts[0].parameters["columns"].tolist() == [2, 0]
    assert (
        model.identify(SPEECH).dialect
        == imported.identify(SPEECH, only=model.labels).dialect.lower()
    )
    rows = [u._replace(dialect=u.dialect.replace("english", "welsh")) for u in rows]
    with pytest.raises(CorpusError, match="no label 'welsh'"):
        isogloss.train(rows, f"classifier:model={folder}", band="wide", **options)


def test_from_the_hub_it_keeps_its_commit_and_its_bundle_needs_no_hub(
    folder, imported, tmp_path, monkeypatch
):
    expected = imported.identify(SPEECH)
    with running_hub() as hub:
        use_hub(hub, tmp_path / "hub", monkeypatch)
        hub.revisions = dict.fromkeys(["main", OLD], (OLD, folder))
        model = isogloss.load_model("hf://someone/accents")
        assert model.identify(SPEECH) == expected
        model.save(tmp_path / "saved")
        isogloss.bundle(model).save(tmp_path / "bundle")
        newer = NEW, write_classifier(tmp_path / "new", seed=1)
        hub.revisions |= dict.fromkeys(["main", NEW], newer)
        assert isogloss.load_model("hf://someone/accents").identify(SPEECH) != expected
        assert isogloss.load_model(tmp_path / "saved").identify(SPEECH) == expected

        monkeypatch.setenv("ISOGLOSS_CACHE", str(tmp_path / "empty"))
        shutil.rmtree(tmp_path / "hub")
        hub.asked.clear()
        with serving(tmp_path / "bundle") as (address, _):
            about = json.load(urllib.request.urlopen(f"http://{address}/model"))
            reply = urllib.request.urlopen(f"http://{address}/identify", SPEECH.read_bytes())
            result = json.load(reply)
        assert about["calibrated"] is False and about["notes"] == result["notes"] == [NOTE]
        assert result["probabilities"] == expected.probabilities and not hub.asked


def test_a_repositorys_code_and_pickles_are_never_run(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    code = {"AutoConfig": "own.Config", "AutoModelForAudioClassification": "own.Model"}
    assert isogloss.load_model(with_config(copy, auto_map=code)).identify(SPEECH).status == "ok"
    with pytest.raises(ModelError, match="without the repository's code"):
        isogloss.load_model(with_config(copy, model_type="own")).identify(SPEECH)
    assert not (tmp_path / "ran").exists()

    (copy / "model.safetensors").rename(copy / "pytorch_model.bin")
    with pytest.raises(ModelError, match="Pickled weights are never loaded"):
        isogloss.load_model(copy)
    index = {"weight_map": {"classifier.weight": "pytorch_model.bin"}}
    (copy / "model.safetensors.index.json").write_text(json.dumps(index))
    with pytest.raises(ModelError, match="Pickled weights are never loaded"):
        isogloss.load_model(copy)


@pytest.mark.parametrize(
    "setting",
    [
        {"attn_implementation": "someone/accents"},
        {"_attn_implementation_internal": "someone/accents"},
        {"transformers_weights": "adapter_model.bin"},
    ],
)
def test_settings_that_would_fetch_code_are_refused(folder, tmp_path, monkeypatch, setting):
    copy = with_config(shutil.copytree(folder, tmp_path / "copy"), **setting)
    monkeypatch.setattr(transformers.AutoModelForAudioClassification, "from_pretrained", None)
    with pytest.raises(ModelError, match=f"sets {next(iter(setting))}"):
        isogloss.load_model(copy).identify(SPEECH)


def test_a_head_that_transformers_would_make_up_is_refused(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    weights = load_file(copy / "model.safetensors")
    own = {name.replace("projector", "classifier.dense"): x for name, x in weights.items()}
    save_file(own, copy / "model.safetensors")
    with pytest.raises(ModelError, match=r"lacks the weights projector\.bias"):
        isogloss.load_model(copy).identify(SPEECH)
