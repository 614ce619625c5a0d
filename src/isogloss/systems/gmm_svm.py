"""GMM mean supervectors into the linear back end."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import OptionError
from isogloss.core.options import option
from isogloss.frontends.base import Source
from isogloss.stats.gmm import Gmm
from isogloss.stats.supervector import fit_supervector, frame_scores, supervector
from isogloss.systems import background
from isogloss.systems.base import Attribution, Attributor
from isogloss.systems.data import RowsOf, TrainingData
from isogloss.systems.linear import LinearOptions, LinearSystem

_FRAMES_PER_MIXTURE = 200
_MOST_POSTERIORS = 50_000_000


@dataclass(frozen=True)
class GmmSvmOptions(LinearOptions, background.MixtureOptions):
    mixtures: int = option(
        256, "Gaussians in the background model; fewer if the corpus is small.", ge=1, le=4096
    )
    relevance: float = option(4.0, "Frames at which a mean moves half way to the data.", gt=0)
    align: int | None = option(
        None, "The mixtures see only this many leading components, by default all.", ge=1
    )
    measure: Literal["frames", "lower"] = option(
        "frames", "What is averaged under each mixture: the frames, or an encoder's lower layer."
    )


class GmmSvm(LinearSystem):
    """How each window moves a background GMM's means, as one vector for a linear classifier."""

    name = "gmm-svm"
    options_type = GmmSvmOptions
    options: GmmSvmOptions
    explains = "mixtures"

    def input_title(self, source: Source) -> str:
        return f"{source.title} (lower layer)" if self.options.measure == "lower" else source.title

    def fit_embedding(self, data: TrainingData) -> Arrays:
        options = self.options
        if options.measure not in data.first_window():
            raise OptionError(f"measure={options.measure} needs frames=encoder.")
        if options.measure == "frames":
            parameters, values = background.fit_projection(data, options.dims)
            frames = values[:, : options.align]
        else:
            parameters, values = background.fit_projection(data, options.dims, options.measure)
            projection, frames = background.fit_projection(data, options.align or options.dims)
            parameters |= projection
        mixtures = min(options.mixtures, max(1, data.frame_counts.sum() // _FRAMES_PER_MIXTURE))
        gmm = background.fit_background(data, frames, int(mixtures), options.iterations)
        step = 1 + len(frames) * mixtures // _MOST_POSTERIORS
        centres, scale = fit_supervector(gmm.posteriors(frames[::step]), values[::step])
        return parameters | background.gmm_arrays(gmm) | {"centres": centres, "scale": scale}

    def embedder(self, parameters: Arrays) -> RowsOf:
        return partial(_embed, self.options, parameters, _background(parameters))

    def attributor(self, parameters: Arrays) -> Attributor:
        gmm, weights = _background(parameters), parameters["coefficients"][0]

        def attribute(features: Arrays, gender: str | None) -> Attribution:
            aligned = _align(self.options, parameters, gmm, features)
            best = aligned[0].argmax(axis=0)[:, None]
            return Attribution(frame_scores(*aligned, weights), best, len(gmm.weights))

        return attribute


def _background(parameters: Arrays) -> Gmm:
    return Gmm(parameters["weights"], parameters["means"], parameters["variances"])


def _align(
    options: GmmSvmOptions, parameters: Arrays, gmm: Gmm, features: Arrays
) -> tuple[Array, Array, Array, Array, float]:
    """A window's posteriors and values, with the other arguments that `supervector` takes."""
    frames = values = background.project(parameters, features)
    if options.measure != "frames":
        values = background.project(parameters, features, options.measure)
    posteriors = gmm.posteriors(frames[:, : gmm.means.shape[1]])
    return posteriors, values, parameters["centres"], parameters["scale"], options.relevance


def _embed(options: GmmSvmOptions, parameters: Arrays, gmm: Gmm, features: Arrays) -> Array:
    return supervector(*_align(options, parameters, gmm, features))[None]
