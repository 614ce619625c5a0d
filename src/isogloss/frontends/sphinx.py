"""PocketSphinx's English phone loop."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from isogloss.audio.windows import Window
from isogloss.core.arrays import Array
from isogloss.core.extras import require_extra
from isogloss.core.options import Options
from isogloss.frontends.recogniser import Recogniser

_RATE = 16_000
_UNITS = (
    "+NSN+ +SPN+ AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH "
    "SIL T TH UH UW V W Y Z ZH"
).split()
_local = threading.local()


@dataclass(frozen=True)
class SphinxOptions(Options):
    pass


class Sphinx(Recogniser):
    """PocketSphinx's English phone loop, chosen by `tokens=sphinx`. It needs the sphinx extra."""

    name = "sphinx"
    options_type = SphinxOptions
    files_per_process = 4

    @classmethod
    def claims(cls, tokens: str) -> bool:
        return tokens == cls.name

    def prepare(self, device: str) -> None:
        require_extra("sphinx", "tokens=sphinx", "pocketsphinx")
        files = [_models() / "en-us" / "means", _models() / "en-us-phone.lm.bin"]
        checksum = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
        self.adopt(checksum, "PocketSphinx")

    @property
    def units(self) -> Sequence[str]:
        return _UNITS

    def recognise(self, window: Window) -> tuple[Array, Array]:
        from pocketsphinx import Decoder

        if not hasattr(_local, "decoder"):
            loop = str(_models() / "en-us-phone.lm.bin")
            _local.decoder = Decoder(
                allphone=loop, lm=None, dict=None, lw=2, beam=1e-20, pbeam=1e-20, loglevel="FATAL"
            )
        decoder = _local.decoder
        samples = np.concatenate(list(window.at(_RATE))).clip(-1, 1) * 32767
        decoder.reinit_feat()  # or it would remember the last window's noise and cepstral mean
        decoder.start_utt()
        decoder.process_raw(samples.astype("<i2").tobytes(), full_utt=True)
        decoder.end_utt()
        found = [
            (_UNITS.index(s.word), s.start_frame, s.end_frame + 1) for s in decoder.seg() or []
        ]
        path = np.array(found, int).reshape(-1, 3)
        return path[:, 0], path[:, 1:]


def _models() -> Path:
    from pocketsphinx import get_model_path

    return Path(get_model_path("en-us"))
