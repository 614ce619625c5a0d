"""The outcome of comparing systems on the same speakers."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import isogloss
from isogloss.clips.clip_set import Skipped
from isogloss.core.scores import Scores
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import speaker_basis
from isogloss.evaluation.breakdown import Group, break_down, groups_as_dict
from isogloss.stats import metrics
from isogloss.stats.trials import Estimate, Performance, Trials, measure, summarise
from isogloss.systems.spec import Choice

FUSION = "fusion"


@dataclass(frozen=True)
class Difference:
    """The first system's balanced accuracy less the second's, resampling the same speakers."""

    first: str
    second: str
    balanced_accuracy: Estimate
    exceeds_noise: bool  # whether the interval leaves out zero


@dataclass(frozen=True, repr=False)
class Comparison:
    """How several systems, and their fusion, did. Its dictionaries are by each system's title."""

    protocol: str
    labels: tuple[str, ...]
    utterances: tuple[Utterance, ...]  # that were tested
    trials: dict[str, Trials]
    choices: tuple[Choice, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    raw_eers: dict[str, float] = field(default_factory=dict)  # with `raw_eer`
    # For a system that selects n-grams by frequency: the share that salience keeps too.
    overlaps: dict[str, float] = field(default_factory=dict)
    # Balanced accuracy, by the most training speakers that a dialect had.
    learning_curve: dict[str, dict[int, Estimate]] = field(default_factory=dict)
    cut: float | None = None  # seconds, if the trials are pieces of recordings
    notes: tuple[str, ...] = ()  # what could not be checked, and how files of scores were read
    corpus_name: str = ""
    columns: tuple[str, ...] = ()  # of the corpus, to break the figures down by

    def __repr__(self) -> str:
        best = max(self.figures.values(), key=lambda x: x.metrics["balanced_accuracy"].value or 0)
        accuracy = f"best balanced accuracy {best.metrics['balanced_accuracy'].value:.3f}"
        size = f"{len(self.trials)} systems on {len(self.utterances)} recordings"
        return f"<Comparison of {size}: {accuracy}>"

    def _repr_html_(self) -> str:
        return isogloss.to_html(self)

    def to_pandas(self) -> Any:
        """A frame with a row for each system: its metrics, and the ends of their intervals."""
        return isogloss.to_pandas(self)

    @cached_property
    def by(self) -> dict[str, dict[str, dict[str, Group]]]:
        """For each system and each column that was asked for, the figures of its groups."""
        return {
            title: {name: break_down(own, self.utterances, name) for name in self.columns}
            for title, own in self.trials.items()
        }

    @cached_property
    def figures(self) -> dict[str, Performance]:
        """Each system's metrics, with their intervals."""
        basis = speaker_basis(self.utterances)
        return {title: measure(own, self.labels, basis) for title, own in self.trials.items()}

    @cached_property
    def differences(self) -> list[Difference]:
        """The lead in balanced accuracy for every pair of systems, the better one first."""
        replicates = {
            t: own.replicates(metrics.balanced_accuracy) for t, own in self.trials.items()
        }
        differences = []
        ranked = sorted(replicates, key=lambda title: -replicates[title].value)
        for first, second in combinations(ranked, 2):
            gap = summarise(replicates[first].less(replicates[second]))
            differences.append(Difference(first, second, gap, (gap.low or 0) > 0))
        return differences

    @property
    def scores(self) -> dict[str, Scores]:
        """Each system's log-likelihoods of the tested recordings."""
        ids = tuple(utterance.id for utterance in self.utterances)
        return {title: Scores(ids, self.labels, x.likelihoods) for title, x in self.trials.items()}

    def to_dict(self) -> dict[str, Any]:
        """What `isogloss compare --json` prints."""
        curves = {
            title: [{"speakers": size, **asdict(estimate)} for size, estimate in points.items()]
            for title, points in self.learning_curve.items()
        }
        extras: dict[str, Mapping[str, Any]] = {
            "raw_eer": self.raw_eers,
            "selection_overlap": self.overlaps,
            "learning_curve": curves,
            "by": {title: groups_as_dict(own) for title, own in self.by.items() if own},
        }
        return {
            "protocol": self.protocol,
            "systems": [
                {"system": title, **figures.to_dict()}
                | {key: values[title] for key, values in extras.items() if title in values}
                for title, figures in self.figures.items()
            ],
            "differences": [asdict(difference) for difference in self.differences],
            "skipped": [row.to_dict() for row in self.skipped],
            "notes": list(self.notes),
        }
