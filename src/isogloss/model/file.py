"""The model file: what goes into the archive, and the checks on what comes out."""

import os
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from isogloss.audio.windows import Analysis
from isogloss.core.arrays import Arrays
from isogloss.core.errors import ModelError, OptionError, OutputError
from isogloss.core.keywords import StrPath
from isogloss.core.options import MAX_WINDOW, MIN_WINDOW, TrainOptions
from isogloss.frontends import SOURCES
from isogloss.frontends.base import public_name
from isogloss.frontends.encoder.checkpoint import BUNDLED
from isogloss.frontends.encoder.hub import SCHEME
from isogloss.frontends.encoder.packing import checksum_of
from isogloss.inference.networks import Networks
from isogloss.inference.scorer import Part
from isogloss.model.archive import read_archive, write_archive
from isogloss.model.contents import Contents
from isogloss.model.provenance import Provenance
from isogloss.model.record import TrainingRecord
from isogloss.runtime.outputs import Kind, Output
from isogloss.stats.calibration import Calibration
from isogloss.stats.metrics import METRICS
from isogloss.stats.novelty import Gate
from isogloss.stats.open_set import OpenSet
from isogloss.systems.distance import distance_for
from isogloss.systems.spec import Spec
from isogloss.voices.segmentation import is_network

FORMAT = "isogloss-model"
FORMAT_VERSION = 3
MODEL = Kind("a model", signature=rb'PK\x03\x04.{26}model\.json\{\s*"format": "isogloss-model"')
SUFFIX = ".isogloss"
_MAX_FEATURE_VALUES = 10**6
_DETECTOR = "detector.onnx"


@dataclass(frozen=True)
class _System:
    name: str
    options: dict[str, Any]  # the source's too
    weights: str | None  # the checksum of a pretrained encoder
    shapes: dict[str, list[int]]  # of the source's arrays, for a window of one frame
    commit: str | None = None  # on the hub, that has those weights


@dataclass(frozen=True)
class _Header:
    __pydantic_config__: ClassVar[Any] = {"allow_inf_nan": False}

    labels: list[str]
    rate: Literal[8000, 16000]
    window: Annotated[int, Field(ge=MIN_WINDOW, le=MAX_WINDOW)]
    options: dict[str, Any]
    systems: list[_System]
    distance_on: int  # the system whose source the distance is measured on
    half_life: float
    longest: float
    gate: Gate
    training: TrainingRecord
    detector: Literal["energy", "neural"] = "energy"
    open_set: OpenSet | None = None
    networks: dict[str, str | None] | None = None  # in a bundle: each one's name and licence


def describe(model: Contents) -> dict[str, Any]:
    """The file's JSON member: everything but the arrays."""
    systems = []
    for part in model.parts:
        source, values = part.source, Spec.of(part.system, part.source).values()
        if model.networks:
            values = {k: public_name(v) if isinstance(v, str) else v for k, v in values.items()}
        systems.append(
            _System(part.system.name, values, source.weights, part.shapes, source.commit)
        )
    header = _Header(
        list(model.labels),
        model.analysis.rate,  # type: ignore[arg-type]
        model.analysis.window,
        model.options.values(),
        systems,
        [part.source for part in model.parts].index(model.distance.source),
        model.calibration.half_life,
        model.calibration.longest,
        model.gate,
        model.record,
        model.analysis.detector,
        model.open_set,
        dict(model.networks.licences) if model.networks else None,
    )
    return {"format": FORMAT, "format_version": FORMAT_VERSION, **asdict(header)}


def write_model(model: Contents, path: StrPath, overwrite: bool) -> None:
    groups = {f"system{i}": part.parameters for i, part in enumerate(model.parts)} | {
        "distance": model.distance.parameters,
        "provenance": asdict(model.provenance),
        "calibration": {
            "weights": model.calibration.weights,
            "offsets": model.calibration.offsets,
            "class_means": model.class_means,
            "class_covariance": model.class_covariance,
        },
    }
    arrays = {f"{group}/{k}": v for group, members in groups.items() for k, v in members.items()}
    try:
        with Output.file(MODEL, path, overwrite).writing_file() as file:
            write_archive(file, describe(model), arrays, _network_files(model.networks))
    except OutputError as error:
        raise ModelError(str(error)) from error


def _network_files(networks: Networks | None) -> dict[str, bytes]:
    if networks is None:
        return {}
    files = {_DETECTOR: networks.detector} if networks.detector else {}
    for number, own in enumerate(networks.checkpoints.values()):
        files |= {f"checkpoint{number}/{name}": content for name, content in own.items()}
    return files


def _read_networks(header: _Header, files: dict[str, bytes]) -> Networks | None:
    """A bundle's networks, under the checksums that their contents have."""
    folders: dict[str, dict[str, bytes]] = defaultdict(dict)
    detector = files.pop(_DETECTOR, None)
    for path, content in files.items():
        folder, _, name = path.partition("/")
        folders[folder][name] = content
    checkpoints = {checksum_of(own): own for own in folders.values()}
    needed = {x.weights for x in header.systems if x.weights and x.weights.startswith(BUNDLED)}
    if header.networks is None and not needed:
        return None
    if header.networks is None or needed != checkpoints.keys():
        raise ValueError("its networks are not the ones that it names")
    if header.detector == "neural" and not (detector and is_network(detector)):
        raise ValueError("its speech detector is not the one expected")
    return Networks(checkpoints, detector if header.detector == "neural" else None, header.networks)


def refuse_encoder(encoder: StrPath | None) -> None:
    """Raise ModelError if a place for pretrained weights was given, to a model that has its own."""
    if encoder:
        raise ModelError(f"The model has no use for {encoder}: it needs no weights of that kind.")


def read_model(path: StrPath, encoder: StrPath | None) -> Contents:
    """Read and check a model file. `encoder` says where its pretrained weights now are."""
    try:
        header, arrays, files = read_archive(Path(path).expanduser())
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise ValueError("it is some other kind of archive")
        if header["format_version"] > FORMAT_VERSION:
            raise ModelError(
                f"{path} has format version {header['format_version']}, from a newer isogloss. "
                f"This one reads up to {FORMAT_VERSION}: upgrade it."
            )
        if header["format_version"] < 3:  # whatever else those formats lack has a default
            arrays = {name.replace("/swept_", "/"): array for name, array in arrays.items()}
            _name_the_basis(header["training"])
        model = _assemble(TypeAdapter(_Header).validate_python(header), arrays, files, encoder)
        _check_record(model)
        _try_out(model)
    except OptionError as error:
        raise ModelError(f"{path} is damaged, or from a newer isogloss: {error}") from error
    except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError) as error:
        reason = "its description is incomplete" if isinstance(error, ValidationError) else error
        raise ModelError(f"{path} is not an isogloss model, or is damaged ({reason}).") from error
    return model


def _name_the_basis(training: dict[str, Any]) -> None:
    """Before format 3, each recording without a speaker id counted as a speaker."""
    if training["without_speaker"] and training["held_out"]:
        training["held_out"]["speakers_from"] = "recordings"


def _assemble(
    header: _Header, arrays: Arrays, files: dict[str, bytes], encoder: StrPath | None
) -> Contents:
    def group(name: str) -> Arrays:
        return {k.partition("/")[2]: v for k, v in arrays.items() if k.startswith(name + "/")}

    parts, moves = [], 0
    for i, system in enumerate(header.systems):
        moved = {}
        if encoder and not (system.weights or "").startswith(BUNDLED):
            place = Path(os.fspath(encoder).removeprefix(SCHEME))
            moved = SOURCES[system.options["frames"]].relocated(system.options, place)
        moves += len(moved)
        spec = Spec.parse(system.name, system.options | moved)
        source = spec.source(system.weights, None if moved else system.commit)
        parts.append(Part(spec.system(), source, group(f"system{i}"), system.shapes))
    if not moves:
        refuse_encoder(encoder)
    host = parts[header.distance_on]
    distance = replace(host, system=distance_for(host.shapes), parameters=group("distance"))
    fusion = group("calibration")
    return Contents(
        tuple(header.labels),
        Analysis(header.rate, header.window, header.detector),
        TrainOptions.parse(header.options),
        tuple(parts),
        distance,
        Calibration(fusion["weights"], fusion["offsets"], header.half_life, header.longest),
        header.gate,
        header.open_set,
        fusion["class_means"],
        fusion["class_covariance"],
        Provenance(**group("provenance")),
        header.training,
        networks=_read_networks(header, files),
    )


def _try_out(model: Contents) -> None:
    """Score a blank window, so that arrays which do not fit together are found on opening."""
    size = len(model.labels)
    moments = (0, 0) if model.imported else (size, size)
    shapes = [shape for part in model.parts for shape in part.shapes.values()]
    if any(np.prod(shape, dtype=float) > _MAX_FEATURE_VALUES for shape in shapes):
        raise ValueError("its features are too wide")
    with np.errstate(all="ignore"):
        *scores, distance = (
            part.system.scorer(part.parameters)(
                {k: np.ones(s, np.float32) for k, s in part.shapes.items()}, None
            )
            for part in (*model.parts, model.distance)
        )
        likelihoods = model.calibration(np.stack(scores, axis=1), np.ones(1))
    if (
        not len(set(model.labels)) == size >= 2
        or {x.shape for x in (*scores, likelihoods)} != {(1, size)}
        or distance.shape != (1, 1)
        or not np.isfinite(likelihoods).all()
        or any(
            (x <= 0).any() for p in model.parts for k, x in p.parameters.items() if "variances" in k
        )
        or {model.class_means.shape, model.class_covariance.shape} != {moments}
    ):
        raise ValueError("its arrays do not fit together")


def _check_record(model: Contents) -> None:
    """Find emptied fields on opening, and not when they are used."""
    record, labels, gate = model.record, model.labels, model.gate
    held_out, specs = record.held_out, [Spec.of(p.system, p.source) for p in model.parts]
    if (
        not all(labels)
        or min(gate.longest, gate.spread, gate.threshold, model.calibration.longest) <= 0
        or model.calibration.half_life < 0
        or (model.open_set and not (model.open_set.kinds and 0 <= model.open_set.prior < 1))
        or any(len(spec.candidates) > 1 for spec in specs)
        or len(record.sweeps) != len(specs)
        or len(record.dialects) != (0 if model.imported else len(labels))
        or (held_out and not held_out.labels == list(held_out.recall) == list(record.dialects))
        or (held_out and not METRICS.keys() <= held_out.metrics.keys())
    ):
        raise ValueError("its description is incomplete")
