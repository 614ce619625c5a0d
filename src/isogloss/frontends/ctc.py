"""The best path of any CTC model that transformers knows."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from isogloss.audio.windows import Window
from isogloss.core.arrays import Array
from isogloss.core.errors import ModelError
from isogloss.core.extras import require_extra
from isogloss.core.options import Options, option
from isogloss.frontends.encoder import hub
from isogloss.frontends.encoder.checkpoint import (
    Checkpoint,
    anchored,
    is_ctc,
    reading,
)
from isogloss.frontends.encoder.pretrained import CheckpointFrontEnd
from isogloss.frontends.recogniser import Recogniser, runs


@dataclass(frozen=True)
class CtcOptions(Options):
    tokens: str = option("", "OWNER/NAME[@REVISION] on the Hugging Face hub, or a folder.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "tokens", anchored(self.tokens))


class Ctc(Recogniser, CheckpointFrontEnd):
    """A CTC model's letters or phones, chosen by `tokens=OWNER/NAME`. It needs the torch extra."""

    name = "ctc"
    named_by = "tokens"
    options_type = CtcOptions
    options: CtcOptions

    @classmethod
    def claims(cls, tokens: str) -> bool:
        folder = Path(os.path.expanduser(tokens))
        on_hub = hub.NAME.fullmatch(tokens) and not os.path.exists(folder.parent)
        return bool(on_hub) or os.path.isfile(folder / "config.json")

    def prepare(self, device: str) -> None:
        require_extra("torch", f"The CTC model {self.options.tokens}", "torch", "transformers")
        self.find_weights()
        self._device = device
        _load(self.checkpoint, device)

    @property
    def identity(self) -> tuple[object, ...]:
        return (self.name, self.weights, self.checkpoint.settings, self._device.partition(":")[0])

    @property
    def units(self) -> Sequence[str]:
        return _load(self.checkpoint, self._device)[1]

    def recognise(self, window: Window) -> tuple[Array, Array]:
        network, _ = _load(self.checkpoint, self._device)
        with network.running(window) as inputs:
            best = network.model(**inputs).logits[0].argmax(dim=1).cpu().numpy()
        units, hops = runs(best, self.frame_hops(window, len(best)))
        spoken = units != network.model.config.pad_token_id
        return units[spoken], hops[spoken]


@lru_cache(maxsize=2)
def _load(checkpoint: Checkpoint, device: str) -> tuple[Any, list[str]]:
    from isogloss.frontends.encoder.torch_model import Pretrained

    if not is_ctc(checkpoint.config):
        raise ModelError(f"{checkpoint.source} is not a CTC model, so it gives no tokens.")
    with reading(checkpoint.source):
        vocabulary = json.loads((checkpoint.folder() / "vocab.json").read_bytes())
        names = {number: "_".join(name.split()) or "|" for name, number in vocabulary.items()}
        units = [names.get(i, f"<{i}>") for i in range(checkpoint.config["vocab_size"])]
    return Pretrained(checkpoint, "AutoModelForCTC", device), units
