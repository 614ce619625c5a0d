"""The commands' work as scripts on other libraries: python peers.py SYSTEM JOB MANIFEST MODEL

SYSTEM is gmm (librosa and scikit-learn) or a Whisper checkpoint (transformers and scikit-learn).
Training fits once, with no simulated channels, held-out figures or calibration.
"""

import csv
import pickle
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import classification_report
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import StratifiedGroupKFold


def cepstra(paths: list[Path]) -> np.ndarray:
    import librosa

    found = np.empty(len(paths), object)
    options = {"n_mfcc": 13, "n_fft": 512, "win_length": 320, "hop_length": 160, "n_mels": 23}
    for i, path in enumerate(paths):
        static = librosa.feature.mfcc(y=librosa.load(path, sr=16_000)[0], sr=16_000, **options)
        frames = np.vstack([static, librosa.feature.delta(static, width=5)]).T
        found[i] = (frames - frames.mean(axis=0)) / 10  # float32 fits fail on decibels
    return found


def embeddings(checkpoint: str, paths: list[Path]) -> np.ndarray:
    from usual_recipe import UsualRecipe

    recipe = UsualRecipe(checkpoint)
    batches = (paths[i : i + 4] for i in range(0, len(paths), 4))
    return np.concatenate([recipe.embed(recipe.prepare(batch)).numpy() for batch in batches])


class Mixtures:
    def fit(self, clips: np.ndarray, dialects: np.ndarray) -> Mixtures:
        options = {"covariance_type": "diag", "max_iter": 8, "init_params": "random_from_data"}
        self.gmms = {
            dialect: GaussianMixture(256, reg_covar=0.01, **options).fit(
                np.concatenate(clips[dialects == dialect])
            )
            for dialect in np.unique(dialects)
        }
        return self

    def predict(self, clips: np.ndarray) -> list[str]:
        return [max(self.gmms, key=lambda d: self.gmms[d].score(clip)) for clip in clips]


def main(system: str, job: str, manifest: Path, model: Path) -> None:
    rows = list(csv.DictReader(manifest.read_text().splitlines()))
    paths = [manifest.parent / row["path"] for row in rows]
    dialects, speakers = (np.array([row[key] for row in rows]) for key in ("dialect", "speaker"))
    features = cepstra(paths) if system == "gmm" else embeddings(system, paths)
    classifier = Mixtures() if system == "gmm" else RidgeClassifier()
    if job == "train":
        model.write_bytes(pickle.dumps(classifier.fit(features, dialects)))
    elif job == "compare":
        for rest, fold in StratifiedGroupKFold(3).split(features, dialects, speakers):
            answers = classifier.fit(features[rest], dialects[rest]).predict(features[fold])
            print(classification_report(dialects[fold], answers))
    else:
        answers = pickle.loads(model.read_bytes()).predict(features)
        print(classification_report(dialects, answers) if job == "evaluate" else list(answers))


if __name__ == "__main__":
    main(*sys.argv[1:3], *map(Path, sys.argv[3:]))
