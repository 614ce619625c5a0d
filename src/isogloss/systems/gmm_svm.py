"""GMM mean supervectors into the linear back end."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import OptionError
from isogloss.core.options import option
from isogloss.frontends.base import Source
from isogloss.runtime.devices import place
from isogloss.runtime.table import Table
from isogloss.stats.gmm import Gmm
from isogloss.stats.nuisance import Suppression
from isogloss.stats.supervector import fit_supervector, frame_scores, supervector
from isogloss.systems import background
from isogloss.systems.base import Attribution, Attributor, BatchScoreFunction
from isogloss.systems.data import RowsOf, TrainingData
from isogloss.systems.invariance import suppress_channel
from isogloss.systems.linear import LinearOptions, LinearSystem

_FRAMES_PER_MIXTURE = 200
_MOST_POSTERIORS = 50_000_000
_LAYERS = {"frames": "", "lower": " (lower layer)", "both": " (two layers)"}


@dataclass(frozen=True)
class GmmSvmOptions(LinearOptions, background.MixtureOptions):
    mixtures: int = option(
        256, "Gaussians in the background model; fewer if the corpus is small.", ge=1, le=4096
    )
    relevance: float = option(4.0, "Frames at which a mean moves half way to the data.", gt=0)
    align: int | None = option(
        None, "The mixtures see only this many leading components, by default all.", ge=1
    )
    measure: Literal["frames", "lower", "both"] = option(
        "frames",
        "What is averaged under each mixture: the frames, an encoder's lower layer, or both.",
    )
    pauses: bool = option(True, "Count an encoder's frames in the pauses too.")
    invariance: float = option(
        0.0,
        "How strongly to ignore what differs between a recording and its copy. It needs augment. "
        "Above 0, dialects that were recorded differently also trade channels.",
        ge=0,
        le=1000,
    )


class GmmSvm(LinearSystem):
    """How each window moves a background GMM's means, as one vector for a linear classifier."""

    name = "gmm-svm"
    options_type = GmmSvmOptions
    options: GmmSvmOptions
    explains = "mixtures"

    @property
    def ignores_channel(self) -> bool:
        return bool(self.options.invariance and self.options.augment)

    def input_title(self, source: Source) -> str:
        return source.title + _LAYERS[self.options.measure]

    def fit_embedding(self, data: TrainingData) -> Arrays:
        options = self.options
        if "lower" not in data.first_window() and (
            options.measure != "frames" or not options.pauses
        ):
            asked = f"measure={options.measure}" if options.pauses else "pauses=false"
            raise OptionError(f"{asked} needs frames=encoder.")
        fit_projection = partial(background.fit_projection, data, pauses=options.pauses)
        dims = options.align if options.measure == "lower" else None  # if the frames only align
        parameters, values = fit_projection(dims or options.dims)
        frames = values[:, : options.align]
        if options.measure != "frames":
            projection, lower = fit_projection(options.dims, "lower")
            parameters |= projection
            values = _measured(options, values, lambda name: lower)
        mixtures = min(options.mixtures, max(1, data.frame_counts.sum() // _FRAMES_PER_MIXTURE))
        gmm = background.fit_background(data, frames, int(mixtures), options.iterations)
        step = 1 + len(frames) * mixtures // _MOST_POSTERIORS
        centres, scale = fit_supervector(gmm.posteriors(frames[::step]), values[::step])
        return parameters | background.gmm_arrays(gmm) | {"centres": centres, "scale": scale}

    def embedder(self, parameters: Arrays) -> RowsOf:
        return partial(_embed, self.options, parameters, _background(parameters))

    def vectors(self, data: TrainingData, embedding: Arrays) -> tuple[Table, Suppression | None]:
        table, _ = super().vectors(data, embedding)
        strength, mixtures = self.options.invariance, len(embedding["weights"])
        if not strength or not (pairs := data.window_pairs()):
            return table, None
        with table:
            return suppress_channel(table, pairs, mixtures, strength, data.workers)

    def device_scorer(self, parameters: Arrays, device: str) -> BatchScoreFunction | None:
        if "lower_axes" not in parameters:  # only an encoder's wide frames are worth it
            return None
        import torch

        options, gmm = self.options, _background(parameters)
        placed = {k: place(v.astype(np.float32), device) for k, v in parameters.items()}

        def score(windows: Sequence[Arrays]) -> Array:
            def padded(arrays: Iterable[Array]) -> Any:
                tensors = list(map(torch.from_numpy, arrays))
                batch = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True)
                return batch.to(placed["scale"].device).float()

            def projected(name: str) -> Any:
                return background.projected(placed, padded(x[name] for x in windows), name)

            # Padding has the weight zero, as do any pauses.
            counted = padded((x["speech"] > 0) | options.pauses for x in windows)
            frames = projected("frames")
            posteriors = gmm.posteriors(frames[..., : gmm.means.shape[1]]) * counted[:, None]
            values = _measured(options, frames, projected, torch)
            vectors: Any = supervector(
                posteriors, values, placed["centres"], placed["scale"], options.relevance
            )
            scores = (placed["coefficients"] @ vectors.T).permute(2, 0, 1) + placed["intercepts"]
            return np.asarray(scores.cpu().numpy())

        return score

    def attributor(self, parameters: Arrays) -> Attributor:
        gmm, weights = _background(parameters), parameters["coefficients"][0]

        def attribute(features: Arrays, gender: str | None) -> Attribution:
            aligned = _align(self.options, parameters, gmm, features)
            posteriors, values, centres, *_ = aligned
            best = np.where(posteriors.any(axis=0), posteriors.argmax(axis=0), -1)[:, None]
            residuals = values - posteriors.T @ centres
            return Attribution(frame_scores(*aligned, weights), best, len(gmm.weights), residuals)

        return attribute


def _background(parameters: Arrays) -> Gmm:
    return Gmm(parameters["weights"], parameters["means"], parameters["variances"])


def _align(
    options: GmmSvmOptions, parameters: Arrays, gmm: Gmm, features: Arrays
) -> tuple[Array, Array, Array, Array, float]:
    """A window's posteriors and values, with the other arguments that `supervector` takes."""
    frames = background.project(parameters, features)
    values = _measured(options, frames, partial(background.project, parameters, features))
    posteriors = gmm.posteriors(frames[:, : gmm.means.shape[1]])
    if not options.pauses:
        posteriors *= features["speech"]
    return posteriors, values, parameters["centres"], parameters["scale"], options.relevance


def _measured(
    options: GmmSvmOptions, frames: Array, projected: Callable[[str], Array], library: Any = np
) -> Array:
    """What is averaged under each mixture. `projected` gives a named array of the features."""
    if options.measure == "frames":
        return frames
    lower = projected("lower")
    return library.concatenate([frames, lower], axis=-1) if options.measure == "both" else lower


def _embed(options: GmmSvmOptions, parameters: Arrays, gmm: Gmm, features: Arrays) -> Array:
    return supervector(*_align(options, parameters, gmm, features))[None]
