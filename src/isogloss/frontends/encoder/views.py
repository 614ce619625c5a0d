"""What is kept of an encoder's layers.

Only operators that NumPy and PyTorch share are used, so the same code runs on either device.
"""

from typing import Any, NamedTuple

import numpy as np

from isogloss.core.arrays import Array, Arrays

_STEPS_PER_UNIT = 16  # frames are layer-normalised, so 8 bits at this step hold nearly all of them
_POSITION_RIDGE = 0.02  # spares the channels whose position signal hardly moves within a window
_LEAST_UNMERGED = 2  # layers. Merging any earlier changes the features much more.


class Layers(NamedTuple):
    """Which layers matter, counted from 1."""

    top: int  # gives the frames, and nothing above it is run
    lower: int  # gives a second set of frames, closer to the sound
    pooled: tuple[int, ...]
    first_merged: int | None = None  # takes the frames averaged in pairs, as do those above it

    @classmethod
    def up_to(cls, top: int, merge: bool = False) -> Layers:
        lower, pooled = max(1, round(top * 2 / 3)), tuple(range(top // 3 + 1, top + 1))
        below = round(top * 2 / 9)
        return cls(top, lower, pooled, below + 1 if merge and below >= _LEAST_UNMERGED else None)


def views(outputs: dict[int, Any], positions: Any, weights: Any, layers: Layers) -> dict[str, Any]:
    """Features from the pooled layers' normalised outputs, each (windows, frames, width).

    `positions` (frames, width) is what the encoder added to mark time, or None. `weights`
    (windows, 1, frames) average over each window's own frames. Frames come back as whole numbers
    that fit int8, and the layers' means and deviations as lists of (windows, 1, width).
    """

    def frames(x: Any) -> Any:
        if positions is not None:
            # Up to half of a layer's variance is still the position signal, and mixtures would
            # cluster frames by their time. So each channel is regressed on its own position.
            centred = positions - weights @ positions
            slope = weights @ (centred * x) / (weights @ (centred * centred) + _POSITION_RIDGE)
            x = x - slope * positions
        return (x * _STEPS_PER_UNIT).round().clip(-127, 127)

    means = [weights @ outputs[layer] for layer in layers.pooled]
    squares = [weights @ (outputs[layer] * outputs[layer]) for layer in layers.pooled]
    return {
        "frames": frames(outputs[layers.top]),
        "lower": frames(outputs[layers.lower]),
        "means": means,
        "deviations": [(s - m * m).clip(0) ** 0.5 for s, m in zip(squares, means, strict=True)],
    }


def features(frames: Array, lower: Array, means: Array, deviations: Array, units: Array) -> Arrays:
    """One window's arrays: (frames, width) twice, (layers, width) twice, and (layers, units)."""
    return {
        "frames": frames.astype(np.int8),
        "lower": lower.astype(np.int8),
        "pooled": np.stack([means, deviations], axis=1),
        "activations": units.astype(np.float16),
        "profile": means[-1],
    }


def single_window(
    outputs: dict[int, Array], activations: list[Array], positions: Array | None, layers: Layers
) -> Arrays:
    count = outputs[layers.top].shape[1]
    seen = views(outputs, positions, np.full((1, 1, count), 1 / count, np.float32), layers)
    means, deviations = (np.concatenate(seen[name])[:, 0] for name in ("means", "deviations"))
    return features(
        seen["frames"][0], seen["lower"][0], means, deviations, np.concatenate(activations)
    )
