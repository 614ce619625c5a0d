"""How something differs between dialects, with no speaker counting more than once."""

from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array

# One speaker's habit, however strong, has a t of about 1, and two speakers' of about 1.5.
LEAST_T = 3.0


class Contrast(NamedTuple):
    """Sums over each dialect's speakers, of a value that each has for every feature."""

    first: Array  # (labels, features)
    second: Array
    users: Array  # the speakers who have the feature at all
    speakers: Array  # (labels,) their weights

    @classmethod
    def zeros(cls, labels: int, features: int) -> Contrast:
        first, second, users = np.zeros((3, labels, features), np.float32)
        return cls(first, second, users, np.zeros(labels))

    def add(self, label: int, features: Array, values: Array, weight: float = 1.0) -> None:
        """One speaker's values of some distinct features. The others are zero."""
        self.first[label, features] += weight * values
        self.second[label, features] += weight * values**2
        self.users[label, features] += 1
        self.speakers[label] += weight

    @property
    def means(self) -> Array:
        return np.asarray(self.first / np.maximum(self.speakers, 1e-9)[:, None])

    def lead(self, label: int) -> tuple[Array, Array]:
        """By how much a dialect's mean exceeds that of the others, and whether it does so firmly.

        That is, by Welch's t over speakers, and in three speakers or all that there are.
        """
        means, count = self.means, self.speakers[:, None]
        errors = np.maximum(self.second - self.first * means, 0) / np.maximum(
            count * (count - 1), 1
        )
        others = (self.speakers > 0) & (np.arange(len(means)) != label)
        lead = means[label] - means[others].mean(axis=0)
        error = np.sqrt(errors[label] + errors[others].mean(axis=0) / others.sum())
        shared = self.users[label] >= max(2, min(3, self.speakers[label]))
        return lead, (lead > LEAST_T * error) & shared
