"""Saves a small model of every system, with its answers, for the current format version.

Run it once for each new format version. The files of released versions are never made again.
"""

import json
from pathlib import Path

import isogloss
from isogloss.cli.demo import CORPUS
from isogloss.workflows.model_file import FORMAT_VERSION

# Float32, because int8 rounds differently from one processor to the next.
ENCODER = "encoder:model=openai/whisper-tiny,precision=float32,mixtures=8,dims=24,align=8"
MODELS = {
    "acoustic": [
        "gmm:mixtures=8",
        "kld-gmm:mixtures=8,nr=0.25",
        "gmm-ubm:mixtures=8,sdc=true",
        "gmm-svm:mixtures=8",
    ],
    "encoder": [ENCODER],
    "units": ["prsvm:frames=mfcc,units=16", "prlm:frames=mfcc,units=16"],
}

if __name__ == "__main__":
    training, test = isogloss.load_corpus(CORPUS).split(test=0.25)
    for name, systems in MODELS.items():
        path = Path(__file__).parent.parent / f"tests/golden/v{FORMAT_VERSION}-{name}.isogloss"
        model = isogloss.train(training, systems)
        model.save(path)
        results = isogloss.identify(model, test.utterances[::6])
        answers = {Path(result.path).name: result.probabilities for result in results}
        path.with_suffix(".json").write_text(json.dumps(answers, indent=1) + "\n")
