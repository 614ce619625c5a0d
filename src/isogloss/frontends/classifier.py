"""The outputs of any audio classifier that transformers knows."""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from isogloss.audio.windows import Window
from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import ModelError, OptionError
from isogloss.core.extras import require_extra
from isogloss.core.labels import label_key
from isogloss.core.options import Options, option
from isogloss.frontends.encoder.checkpoint import (
    Checkpoint,
    anchored,
    is_classifier,
    reading,
)
from isogloss.frontends.encoder.pretrained import CheckpointFrontEnd
from isogloss.frontends.mfcc import Mfcc, MfccOptions
from isogloss.runtime.files import make_key

_MOST_LABELS = 10_000
_loading = threading.Lock()


@dataclass(frozen=True)
class ClassifierOptions(Options):
    model: str = option("", "OWNER/NAME[@REVISION] on the Hugging Face hub, or a folder.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "model", anchored(self.model))


class Classifier(CheckpointFrontEnd):
    """A transformers audio-classification checkpoint, run on each window. It needs the torch extra.

    "frames" (1, outputs) are its log-probabilities, and "outputs" the keys of their labels.
    """

    name = "classifier"
    gives = "scores"
    options_type = ClassifierOptions
    options: ClassifierOptions

    def prepare(self, device: str) -> None:
        if not self.options.model:
            raise OptionError("A classifier needs its checkpoint: classifier:model=OWNER/NAME.")
        require_torch(self.options.model)
        self.find_weights()
        with reading(self.options.model):
            self._outputs = output_keys(labels_of(self.checkpoint.config, self.options.model))
        self._device = device
        self._network()

    @property
    def identity(self) -> tuple[object, ...]:
        return (self.name, self.weights, self.checkpoint.settings, self._device.partition(":")[0])

    def extract(self, window: Window) -> Arrays:
        network = self._network()
        with network.running(window) as inputs:
            logs = network.model(**inputs).logits.float().log_softmax(dim=1).cpu().numpy()
        profile = Mfcc(MfccOptions()).extract(window)["profile"]
        return {"frames": logs, "outputs": self._outputs, "profile": profile}

    def _network(self) -> Any:
        with _loading:
            return _load(self.checkpoint, self._device)


@lru_cache(maxsize=2)
def _load(checkpoint: Checkpoint, device: str) -> Any:
    from isogloss.frontends.encoder.torch_model import TorchClassifier

    return TorchClassifier(checkpoint, device)


def require_torch(source: str) -> None:
    require_extra("torch", f"The classifier {source}", "torch", "transformers")


def output_keys(labels: Iterable[str]) -> Array:
    """(labels,) numbers, which are equal where two labels are spelt alike."""
    return np.array([int(make_key(label_key(label))[:15], 16) for label in labels], np.int64)


def labels_of(config: Mapping[str, Any], source: str) -> tuple[str, ...]:
    """A classifier's labels, in the order of its outputs. Raises ModelError for other networks."""
    if not is_classifier(config):
        kind = ", ".join(config.get("architectures") or ["not named"])
        raise ModelError(
            f"{source} is not an audio classifier of transformers: its architecture is {kind}. "
            f"If it is a speech encoder, train on it with --system encoder:model={source}."
        )
    if config.get("problem_type") not in (None, "single_label_classification"):
        raise ModelError(
            f"{source} is for {config['problem_type']}, and does not choose one of its labels."
        )
    # transformers leaves the labels out of the file where they are its default two.
    names = config.get("id2label", {"0": "LABEL_0", "1": "LABEL_1"})
    labels = [names.get(str(i)) for i in range(len(names))] if isinstance(names, dict) else []
    spelt = tuple(str(label).strip() for label in labels if label is not None)
    if not 2 <= len(set(map(label_key, filter(None, spelt)))) == len(labels) <= _MOST_LABELS:
        raise ModelError(
            f"{source} needs from 2 to {_MOST_LABELS:,} distinct labels in the id2label of its "
            "config.json, numbered from 0."
        )
    return spelt
