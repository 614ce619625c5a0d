"""The torch extra. Device tests run on PyTorch's CPU device, and on a GPU too if there is one."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import SPEECH, decode, draw_frames, long_speech, probabilities, random_gmm, windows

import isogloss
from isogloss.frontends.encoder import Encoder, EncoderOptions
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.runtime.devices import place

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch", reason="needs the torch extra")
transformers = pytest.importorskip("transformers", reason="needs the torch extra")

devices = pytest.mark.parametrize("device", ["torch-cpu", *["cuda"] * torch.cuda.is_available()])
WAV2VEC = "facebook/wav2vec2-base-960h"


def prepared(model, device="cpu", **options):
    front_end = Encoder(EncoderOptions(model, **options))
    front_end.prepare(device)
    return front_end


def error(ours, expected):
    ours, expected = np.asarray(ours, float), np.asarray(expected, float)
    return np.linalg.norm(ours - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("bands", [80, 128])
def test_the_spectrogram_matches_transformers(bands):
    samples = decode(SPEECH)
    peer = transformers.WhisperFeatureExtractor(bands)(samples, sampling_rate=16_000, padding=False)
    np.testing.assert_allclose(log_mel(samples, 16_000, bands), peer.input_features[0].T, atol=1e-3)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-3), ("int8", 0.2)])
@pytest.mark.parametrize("hops", [302, 3000])
def test_whispers_layers_match_transformers(tiny, precision, tolerance, hops):
    samples = long_speech(8)[: hops * 160]
    mel = log_mel(samples, 16_000, 80)
    peer = transformers.WhisperModel.from_pretrained(tiny, dtype=torch.float32).encoder
    steps = hops // 2  # transformers insists on 30 s unless its position table is cut
    peer.config.max_source_positions = steps
    peer.embed_positions = torch.nn.Embedding.from_pretrained(peer.embed_positions.weight[:steps])
    units = []
    peer.layers[2].fc2.register_forward_pre_hook(lambda _, inputs: units.append(inputs[0][0]))
    with torch.inference_mode():
        states = peer(torch.from_numpy(mel.T.copy())[None], output_hidden_states=True).hidden_states
    frames = torch.layer_norm(states[3][0], (384,)).numpy()
    positions = peer.embed_positions.weight.numpy()
    centred = positions - positions.mean(axis=0)
    slope = (centred * frames).mean(axis=0) / (centred.var(axis=0) + 0.02)

    window = windows(samples)[0]._replace(samples=samples)
    ours = prepared(tiny, precision=precision).extract(window)
    assert error(ours["pooled"][-1], [frames.mean(axis=0), frames.std(axis=0)]) < tolerance
    assert error(ours["activations"][-1], units[0].relu().sqrt().mean(dim=0)) < tolerance
    # Storing frames in 8 bits costs up to 3%.
    assert error(ours["frames"] / 16, (frames - slope * positions).clip(-8, 8)) < tolerance + 0.03


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    """A narrow Whisper with random weights, and as many layers as whisper-small."""
    torch.manual_seed(0)
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 2}
    sizes = {"d_model": 64, "encoder_layers": 12, "decoder_layers": 1, "encoder_ffn_dim": 128}
    config = transformers.WhisperConfig(**heads, **sizes, init_std=0.1)
    transformers.WhisperModel(config).save_pretrained(folder := tmp_path_factory.mktemp("deep"))
    return str(folder)


@pytest.mark.parametrize("hops", [300, 302])
def test_merged_frames_match_transformers_layers_run_on_pairs(deep, hops):
    window = windows(decode(SPEECH))[0]
    window = window._replace(samples=long_speech(2)[: hops * 160], speech=np.ones(hops, bool))
    peer = transformers.WhisperModel.from_pretrained(deep, dtype=torch.float32).encoder
    peer.config.max_source_positions = steps = hops // 2
    peer.embed_positions = torch.nn.Embedding.from_pretrained(peer.embed_positions.weight[:steps])
    peer.layers[2].register_forward_pre_hook(
        lambda _, x: (torch.avg_pool1d(x[0].mT, 2, ceil_mode=True).mT, *x[1:])
    )
    with torch.inference_mode():
        mel = torch.from_numpy(log_mel(window.samples, 16_000, 80).T.copy())[None]
        frames = torch.layer_norm(peer(mel, output_hidden_states=True).hidden_states[9][0], (64,))
    ours = prepared(deep, precision="float32", merge_frames=True).extract(window)
    assert error(ours["pooled"][-1], [frames.mean(dim=0), frames.std(dim=0, correction=0)]) < 1e-3
    assert len(ours["frames"]) == len(ours["lower"]) == len(ours["speech"]) == steps


@devices
@pytest.mark.parametrize("merge", [False, True])
def test_a_batch_gives_each_window_what_onnx_gives_it_alone(tiny, deep, device, merge):
    model = deep if merge else tiny
    whole = windows(decode(SPEECH))[0]._replace(samples=long_speech(3))
    batch = [
        whole._replace(samples=whole.samples[: 160 * hops], speech=np.ones(hops, bool))
        for hops in (901, 40, 800, 778, 3)
    ]
    exact = prepared(model, precision="float32", merge_frames=merge)
    batched = prepared(model, device, merge_frames=merge)
    assert exact.identity != batched.identity
    for window, ours in zip(batch, batched.extract_many(batch), strict=True):
        for name, expected in exact.extract(window).items():
            assert (ours[name].shape, ours[name].dtype) == (expected.shape, expected.dtype)
            assert error(ours[name], expected) < 0.02


@devices
@pytest.mark.parametrize("pauses", [False, True])
def test_a_batch_of_supervectors_on_the_device_gets_each_windows_score(
    encoder_model, device, pauses
):
    part = encoder_model.identifier("cpu").parts[0]
    system = type(part.system)(replace(part.system.options, pauses=pauses))
    speech = long_speech(3)
    batch = [part.source.extract(windows(speech[: 16_000 * x])[0]) for x in (6, 1, 3)]
    expected = [system.scorer(part.parameters)(features, None) for features in batch]
    ours = system.device_scorer(part.parameters, device)(batch)
    np.testing.assert_allclose(ours, expected, atol=1e-4)


@devices
def test_models_move_between_devices(encoder_model, training, held_out, tiny, device):
    def answers(model, where):
        return probabilities(model, isogloss.identify(model, held_out, device=where))

    trained_there = isogloss.train(training.utterances[::2], f"encoder:model={tiny}", device=device)
    for model in (encoder_model, trained_there):
        assert (answers(model, "cpu").argmax(1) == answers(model, device).argmax(1)).mean() > 0.97
    alone = [trained_there.identify(u.path, device=device) for u in held_out]
    np.testing.assert_allclose(probabilities(model, alone), answers(model, device), atol=0.01)


@devices
@pytest.mark.parametrize("count", [1, 4096, 10_001])
def test_gmm_statistics_match_the_cpu(device, count):
    random = np.random.default_rng(0)
    gmm = random_gmm(random, 32, 26, spread=0.5)
    frames = draw_frames(random, gmm, count)
    ours, expected = gmm.statistics(place(frames, device)), gmm.statistics(frames)
    for name in ("counts", "first", "second"):
        assert error(getattr(ours, name), getattr(expected, name)) < 1e-4


@devices
@pytest.mark.parametrize("system", ["kld-gmm", "gmm-ubm"])
def test_gmm_training_matches_the_cpu(training, device, system):
    here, there = (
        isogloss.train(training, f"{system}:mixtures=8", device=d) for d in ("cpu", device)
    )
    assert there.identify(SPEECH).probabilities == pytest.approx(
        here.identify(SPEECH).probabilities, abs=0.01
    )


def test_a_gpu_that_is_not_there(training):
    with pytest.raises(isogloss.OptionError, match="There is no device cuda:99"):
        isogloss.train(training, device="cuda:99")


def test_wav2vec2_matches_transformers_and_trains_a_model(tiny, corpus, tmp_path):
    (window,) = windows(decode(SPEECH))
    inputs = transformers.AutoFeatureExtractor.from_pretrained(WAV2VEC)
    with torch.inference_mode():
        batch = inputs(window.samples, sampling_rate=16_000, return_tensors="pt")
        states = transformers.AutoModel.from_pretrained(WAV2VEC)(**batch, output_hidden_states=True)
    ours = prepared(WAV2VEC).extract(window)
    frames = torch.layer_norm(states.hidden_states[9][0], (768,)).numpy()
    assert error(ours["pooled"][-1], [frames.mean(axis=0), frames.std(axis=0)]) < 1e-3
    assert error(ours["frames"] / 16, frames.clip(-8, 8)) < 0.03  # they are stored in 8 bits
    assert ours["activations"].shape == (6, 3072)

    rows = [u for u in corpus if u.dialect in ("english", "caribbean")]
    train, test = isogloss.Corpus(rows).split(0.25)
    system = f"encoder:model={WAV2VEC},augment=0"
    isogloss.train(train.utterances[::2], system, other=False).save(tmp_path / "m")
    assert isogloss.evaluate(isogloss.load_model(tmp_path / "m"), test).balanced_accuracy > 0.7
