"""Saves a small model of every system, with its answers, for the current format version.

Run it once for each new format version. Files that exist are never made again.
"""

import json
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import isogloss
from isogloss.cli.demo import CORPUS
from isogloss.model.file import FORMAT_VERSION

TESTS = Path(__file__).parent.parent / "tests"
sys.path.append(str(TESTS))

from helpers import write_talks, write_whisper  # noqa: E402
from token_data import write_but, write_token_files  # noqa: E402

# Float32, because int8 rounds differently from one processor to the next.
ENCODER = "encoder:model=openai/whisper-tiny,precision=float32,mixtures=8,dims=24,align=8"
BUT_FOLDER = Path("/tmp/isogloss-golden-but")  # a model records this path
BUT = f"tokens={BUT_FOLDER},precision=exact,order=2"
AUDIO_MODELS = {
    "acoustic": [
        "gmm:mixtures=8",
        "kld-gmm:mixtures=8,nr=0.25",
        "gmm-ubm:mixtures=8,sdc=true",
        "gmm-svm:mixtures=8",
    ],
    "encoder": [ENCODER],
    "other-encoder": [ENCODER, "gmm-svm:mixtures=8"],
    "units": ["prsvm:frames=mfcc,units=16", "prlm:frames=mfcc,units=16"],
    "but": [f"prsvm:{BUT}", f"prlm:{BUT}"],
}
TOKEN_SYSTEMS = ["prsvm:tokens=phones,order=2", "prlm:tokens=words,chars=true,order=2"]


def in_float32(model: isogloss.Model) -> isogloss.Model:
    """The model with the same weights, and arithmetic that every processor agrees on."""
    for part in model.parts:
        part.source.options = replace(part.source.options, precision="float32")
    return model


def save(name: str, training: isogloss.Corpus, systems: list[str], tests: dict, **options) -> None:
    """`tests` has the utterances to answer for, by the name that the test finds them under."""
    path = TESTS / f"golden/v{FORMAT_VERSION}-{name}.isogloss"
    if not path.exists():
        model = isogloss.train(training, systems, **options)
        if name == "bundle":
            model = in_float32(isogloss.bundle(model))
        model.save(path)
        results = isogloss.identify(model, tests.values())
        answers = {
            key: result.probabilities | ({"other": result.other} if model.open_set else {})
            for key, result in zip(tests, results, strict=True)
        }
        path.with_suffix(".json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    training, test = isogloss.load_corpus(CORPUS).split(test=0.25)
    shutil.rmtree(BUT_FOLDER, ignore_errors=True)
    write_but(BUT_FOLDER)
    recordings = {Path(u.path).name: u for u in test.utterances[::6]}
    for name, systems in AUDIO_MODELS.items():
        save(name, training, systems, recordings, detector="energy")
    with tempfile.TemporaryDirectory() as folder:
        whisper = write_whisper(Path(folder, "random-whisper"))
        save(
            "bundle", training, [f"encoder:model={whisper},mixtures=8,dims=24,align=8"], recordings
        )
        save("voices-encoder", training, [ENCODER], write_talks(Path(folder)), detector="neural")
        lines = isogloss.load_corpus(write_token_files(Path(folder, "train")))
        others = isogloss.load_corpus(write_token_files(Path(folder, "test"), 9, seed=1))
    save("tokens", lines, TOKEN_SYSTEMS, {u.id: u for u in others})
