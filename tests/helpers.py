"""What several test files need."""

import csv
import json
import os
import pickle
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
import pytest
import sounds
from safetensors.numpy import save_file

import isogloss
from isogloss.audio.decode import AudioFile
from isogloss.audio.windows import Analysis, Windower
from isogloss.cli.demo import CORPUS as DEMO
from isogloss.stats.gmm import Gmm
from isogloss.systems.spec import make_choice, split_spec

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
SPEECH = DEMO.parent / "audio" / "american-f00-0.opus"
TINY = "openai/whisper-tiny"
QUICK = "gmm-svm:mixtures=32"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="needs the reference material in ../shared, which is not public"
)


def decode(path, rate=16_000, *span, **options):
    with AudioFile(str(path)) as file:
        return np.concatenate([np.empty(0, np.float32), *file.read(rate, *span, **options)])


def windows(samples, rate=16_000):
    return list(Windower(Analysis(rate)).run([np.asarray(samples, np.float32)]))


def long_speech(count):
    return np.concatenate([decode(path) for path in sorted(SPEECH.parent.iterdir())[:count]])


def speech_of(corpus, speaker):
    return np.concatenate([decode(u.path) for u in corpus if u.speaker == speaker])


def take_turns(main, other, seconds=(5, 2.5)):
    """Two people in turn, as long as both last; and which samples are the first one's."""
    sizes = [round(16_000 * x) for x in seconds]
    count = min(len(main) // sizes[0], len(other) // sizes[1])
    turns = [x[: count * n].reshape(count, n) for x, n in zip((main, other), sizes, strict=True)]
    return np.hstack(turns).ravel(), np.tile(np.arange(sum(sizes)) < sizes[0], count)


def write_audio(path, samples, rate=16_000, codec="pcm_f32le", bit_rate=None, source_rate=16_000):
    planes = np.ascontiguousarray(np.atleast_2d(samples), np.float32)
    layout = ["mono", "stereo"][len(planes) - 1]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        if bit_rate:
            stream.codec_context.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(planes, format="fltp", layout=layout)
        frame.sample_rate, frame.pts = source_rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return path


def g711(folder, samples, law="mulaw"):
    """One channel or two at 16 kHz, as FFmpeg encodes them at 8 kHz: the bytes, and their file."""
    path = write_audio(folder / f"{law}.au", samples, 8000, f"pcm_{law}")
    data = path.read_bytes()
    return data[int.from_bytes(data[4:8]) :], path


def two_sided_call(corpus, echo=0.0):
    """(2, samples): a Scottish caller and an American agent in turn.

    With `echo`, each side also has that much of the other, and a line's hiss.
    """
    caller, agent = (speech_of(corpus, f"synthetic-{name}") for name in ("m23", "m16"))
    mixed, is_caller = take_turns(caller, agent, (3, 2))
    sides = np.array([mixed * is_caller, mixed * ~is_caller])
    hiss = np.random.default_rng(0).normal(0, 1e-3 if echo else 0, sides.shape)
    return sides + hiss + echo * np.pad(sides[::-1], ((0, 0), (1600, 0)))[:, : len(mixed)]


def write_talks(folder):
    """Recordings of two people after some music, by name. Golden models answer for these."""
    corpus, talks = isogloss.load_corpus(DEMO), {}
    for i in (20, 70, 120):
        samples, _ = take_turns(*(speech_of(corpus, corpus[k].speaker) for k in (i, -i)))
        music = sounds.make(sounds.band, 4, i) * samples.std() * 10
        path = write_audio(folder / f"talk{i}.wav", np.r_[music, samples])
        talks[path.name] = isogloss.Utterance(path.name, str(path))
    return talks


def write_manifest(path, utterances, columns=("path", "dialect", "speaker", "gender")):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [columns, *([getattr(u, c) for c in columns] for u in utterances)]
        )
    return path


def probabilities(model, results):
    return np.array([[result.probabilities[label] for label in model.labels] for result in results])


def random_gmm(random, mixtures, dims, spread=2.0):
    return Gmm(
        random.dirichlet(np.full(mixtures, 5.0)),
        random.normal(0, spread, (mixtures, dims)),
        random.uniform(0.5, 2, (mixtures, dims)),
    )


def draw_frames(random, gmm, count):
    which = random.choice(len(gmm.weights), count, p=gmm.weights)
    return random.normal(gmm.means[which], np.sqrt(gmm.variances[which])).astype(np.float32)


def write_whisper(folder, seed=0, width=32, layers=2, bands=80, dtype=np.float32):
    """A Whisper encoder with random weights, in the layout that transformers saves."""
    random = np.random.default_rng(seed)
    shapes = {"conv1": (width, bands, 3), "conv2": (width, width, 3)}
    for i in range(layers):
        shapes |= {f"layers.{i}.self_attn.{x}_proj": (width, width) for x in ("q", "k", "v", "out")}
        shapes |= {f"layers.{i}.{x}_layer_norm": (width,) for x in ("self_attn", "final")}
        shapes |= {f"layers.{i}.fc1": (4 * width, width), f"layers.{i}.fc2": (width, 4 * width)}
    tensors = {"embed_positions.weight": random.normal(0, 0.1, (1500, width))}
    for name, shape in shapes.items():
        tensors[f"{name}.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        if "k_proj" not in name:
            tensors[f"{name}.bias"] = random.normal(0, 0.1, shape[0])
    folder.mkdir(exist_ok=True)
    named = {f"model.encoder.{name}": value.astype(dtype) for name, value in tensors.items()}
    save_file(named, folder / "model.safetensors")
    config = {"model_type": "whisper", "encoder_layers": layers, "encoder_attention_heads": 2}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def command(*arguments):
    return [sys.executable, "-m", "isogloss", *map(str, arguments)]


def run_cli(*arguments, **options):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def check_front_end(front_end, rate):
    """What every front end that hears audio owes the pipeline."""
    front_end.prepare("cpu")
    (window,) = windows(decode(SPEECH, rate), rate)
    features = front_end.extract(window)
    assert (
        features["tokens"].ndim == 1
        if front_end.gives == "tokens"
        else features["frames"].ndim == 2
    ) and features["profile"].ndim == 1
    again = pickle.loads(pickle.dumps(front_end))
    assert again.identity == front_end.identity
    for key, value in again.extract(window).items():
        assert np.isfinite(value).all()
        np.testing.assert_array_equal(value, features[key])
    hop = rate // 100
    scrap = window._replace(samples=window.samples[: 3 * hop] + 0.1, speech=np.ones(3, bool))
    assert all(np.isfinite(value).all() for value in front_end.extract(scrap).values())


@contextmanager
def serving(model_file, *flags, **environment):
    """Gives the address of a server on a free loopback port, and its process."""
    arguments = command("serve", model_file, "--port", 0, *flags)
    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            lines = []
            while not lines or not lines[-1].startswith("Listening"):  # a download may come first
                lines.append(process.stderr.readline())
                assert lines[-1], "".join(lines)
            yield lines[-1].split("//")[1].strip(), process
        finally:
            process.terminate()
            rest = process.stderr.read()
        assert "Traceback" not in rest, rest


def parse_choice(text):
    return make_choice(*split_spec(text))
