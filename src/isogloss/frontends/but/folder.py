"""Reads the model folder of a Brno University of Technology phone recogniser."""

import configparser
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.errors import ModelError, WeightsError
from isogloss.runtime.outputs import note_inputs
from isogloss.stats.phone_loop import STATES

CONTEXT, COSINES = 16, 11  # frames on each side, the current one included; and what is kept of them
_NETWORKS = ("band0", "band1", "merger")
_PARTS = ("dicts", "norms", "weights", "windows")
# The only values of these settings that are implemented.
_FIXED = {
    "posteriors.system": "lcrc",
    "posteriors.length": "31",
    "posteriors.add_c0": "true",
    "params.kind": "fbanks",
    "offlinenorm.sent_var_norm": "false",
    "decoder.num_states_per_phn": "3",
}


class Network(NamedTuple):
    """A perceptron with one hidden layer. Weights are (outputs, inputs)."""

    hidden: Array
    output: Array
    hidden_bias: Array
    output_bias: Array
    mean: Array
    scale: Array


@dataclass(frozen=True, eq=False)
class Folder:
    rate: int
    frame: int  # samples
    hop: int
    bands: int
    low_hz: float
    high_hz: float
    remove_mean: bool
    penalty: float
    units: tuple[str, ...]
    tapers: Array  # (2, CONTEXT), left then right
    networks: tuple[Network, ...]  # left, right, merger

    @property
    def checksum(self) -> str:
        *settings, tapers, networks = vars(self).values()
        checksum = hashlib.sha256(repr(settings).encode())
        for array in (tapers, *(array for network in networks for array in network)):
            checksum.update(array.data)
        return checksum.hexdigest()


def is_folder(path: Path) -> bool:
    return os.path.isfile(path / "dicts" / "phonemes") or os.path.isdir(path / "weights")


def read_folder(path: Path) -> Folder:
    try:
        note_inputs([path / "config", *(x for name in _PARTS for x in (path / name).glob("*"))])
        with np.errstate(over="ignore"):  # the infinite is refused below
            folder = _read(path)
        left, right, merger = folder.networks
        if (
            folder.tapers.shape != (2, CONTEXT)
            or {len(left.mean), len(right.mean)} != {COSINES * folder.bands}
            or len(merger.mean) != len(left.output) + len(right.output)
            or not 0 < STATES * len(folder.units) <= len(merger.output)
            or not all(np.isfinite(x).all() for x in (folder.tapers, *left, *right, *merger))
            or not np.isfinite([folder.low_hz, folder.high_hz, folder.penalty]).all()
        ):
            raise ValueError("its files do not fit together")
        if folder.hop * 100 != folder.rate or not folder.hop <= folder.frame <= folder.rate // 10:
            raise ValueError("only frames every 10 ms are supported")
    except OSError as error:
        raise WeightsError(
            f"Cannot read the phone recogniser {path}: {error.filename}: {error.strerror}."
        ) from error
    except (ValueError, LookupError, configparser.Error) as error:
        raise ModelError(f"{path} is not a usable BUT phone recogniser: {error}.") from error
    return folder


def _read(path: Path) -> Folder:
    config = configparser.ConfigParser(
        interpolation=None, inline_comment_prefixes="#", strict=False
    )
    config.read_string((path / "config").read_text("utf-8-sig"))
    for name, value in _FIXED.items():
        section, key = name.split(".")
        if config.get(section, key, fallback=value).lower() != value:
            raise ValueError(f"only {name}={value} is supported")
    if config.getfloat("melbanks", "preem_coef", fallback=0):
        raise ValueError("only melbanks.preem_coef=0 is supported")
    windows = [(path / "windows" / f"band{i}.window").read_text().split() for i in (0, 1)]
    return Folder(
        config.getint("source", "sample_freq"),
        config.getint("melbanks", "vector_size"),
        config.getint("melbanks", "vector_step"),
        config.getint("melbanks", "nbanks"),
        config.getfloat("melbanks", "lower_freq"),
        config.getfloat("melbanks", "higher_freq"),
        config.getboolean("offlinenorm", "sent_mean_norm"),
        config.getfloat("decoder", "wpenalty"),
        tuple((path / "dicts" / "phonemes").read_text("utf-8-sig").split()),
        np.array(windows, np.float32),
        tuple(_network(path, name) for name in _NETWORKS),
    )


def _network(path: Path, name: str) -> Network:
    binary, text = (path / "weights" / f"{name}.{kind}" for kind in ("nbin", "weights"))
    if binary.exists() or not text.exists():
        return _binary_network(binary)
    hidden, output, *biases = _text_blocks(text, 4)
    mean, scale = _text_blocks(path / "norms" / f"{name}.norms", 2)
    size = len(biases[0])
    layers = hidden.reshape(size, len(mean)), output.reshape(len(biases[1]), size)
    return Network(*layers, biases[0], biases[1], mean, scale.reshape(mean.shape))


def _binary_network(path: Path) -> Network:
    """Every size is padded to a multiple of four."""
    data = path.read_bytes()
    layers, inputs, hidden, outputs = np.frombuffer(data, "<i4", 4).tolist()
    shapes = [(hidden, inputs), (outputs, hidden), (hidden,), (outputs,), (inputs,), (inputs,)]
    padded = [[-(-size // 4) * 4 for size in shape] for shape in shapes]
    ends = np.cumsum([np.prod(shape, dtype=float) for shape in padded])
    if layers != 2 or min(inputs, hidden, outputs) < 1 or len(data) != 16 + 4 * ends[-1]:
        raise ValueError(f"{path.name} is cut short or damaged")
    blocks = np.split(np.frombuffer(data, "<f4", offset=16), ends[:-1].astype(int))
    return Network(
        *(
            block.reshape(stored)[tuple(map(slice, shape))].astype(np.float32)
            for block, stored, shape in zip(blocks, padded, shapes, strict=True)
        )
    )


def _text_blocks(path: Path, count: int) -> list[Array]:
    """A file's blocks of a keyword, a size and that many numbers. Stray lines may follow."""
    words, blocks, at = path.read_text().split(), [], 0
    for _ in range(count):
        size = int(words[at + 1])
        blocks.append(np.array(words[at + 2 : at + 2 + size], np.float32).reshape(size))
        at += 2 + size
    return blocks
