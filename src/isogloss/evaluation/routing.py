"""How many callers each threshold or deadline would route, how many wrongly, and at what cost."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.labels import label_key
from isogloss.core.result import Commitment
from isogloss.core.utterance import Utterance
from isogloss.evaluation.costs import Costs
from isogloss.evaluation.testset import speakers_and_weights
from isogloss.inference.commitment import CommitmentRule
from isogloss.stats import metrics
from isogloss.stats.trials import Estimate, Trials

THRESHOLDS = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
Answers = Sequence[str | None]  # each recording's dialect, or None for the fallback


@dataclass(frozen=True)
class Threshold:
    """Routing whole recordings whose confidence is at least `min_confidence`."""

    min_confidence: float
    routed: float  # the share that got a dialect
    errors: Estimate  # the share of those that got a wrong one
    cost: float | None  # the mean for a recording


@dataclass(frozen=True)
class StreamPolicy:
    """Routing streams by their commitments."""

    error_rate: float
    deadline: float  # seconds
    at_deadline: Literal["fallback", "best"]  # what those that were never sure get
    routed: float
    errors: Estimate
    cost: float | None
    mean_seconds: float  # to the commitment, of all the streams
    median_seconds: float


@dataclass(frozen=True)
class Routing:
    """Shares are of every recording, and one of a dialect that is no candidate is never right."""

    thresholds: tuple[Threshold, ...]
    streams: tuple[StreamPolicy, ...]  # empty without a replay
    # The share of streams that ended undecided before the last deadline
    ended_early: float | None
    # With costs: the cheapest of the streams, or else of the thresholds; and that of routing nobody
    recommended: StreamPolicy | Threshold | None
    cost_of_no_routing: float | None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {
            "thresholds": list(map(asdict, self.thresholds)),
            "streams": list(map(asdict, self.streams)),
        }


class Callers:
    """A test's recordings, against which ways of routing are measured."""

    def __init__(
        self, utterances: Sequence[Utterance], per_speaker: bool, costs: Costs | None
    ) -> None:
        self._dialects = [str(utterance.dialect) for utterance in utterances]
        self._keys = list(map(label_key, self._dialects))
        self._speakers, self._weights = speakers_and_weights(utterances, per_speaker)
        self._costs = costs

    def routing(
        self,
        answers: Answers,
        confidences: Array,
        replayed: Mapping[CommitmentRule, Sequence[Commitment]],
    ) -> Routing:
        """From the whole recordings' answers and (recordings,) confidences, and any replay."""
        thresholds = tuple(self._threshold(least, answers, confidences) for least in THRESHOLDS)
        streams = tuple(
            self._policy(rule, commitments, at_deadline)
            for rule, commitments in replayed.items()
            for at_deadline in ("fallback", "best")
        )
        recommended: StreamPolicy | Threshold | None = None
        if self._costs and streams:
            recommended = min(streams, key=lambda policy: (policy.cost, policy.mean_seconds))
        elif self._costs:
            recommended = min(thresholds, key=lambda threshold: threshold.cost or 0)
        nobody = self._cost([None] * len(answers), np.zeros(len(answers)))
        return Routing(thresholds, streams, self._ended_early(replayed), recommended, nobody)

    def _threshold(self, least: float, answers: Answers, confidences: Array) -> Threshold:
        kept = [x if sure else None for x, sure in zip(answers, confidences >= least, strict=True)]
        return Threshold(least, *self._outcome(kept, np.zeros(len(kept))))

    def _policy(
        self,
        rule: CommitmentRule,
        commitments: Sequence[Commitment],
        at_deadline: Literal["fallback", "best"],
    ) -> StreamPolicy:
        answers = [
            x.dialect if x.reason == "sure" or at_deadline == "best" else None for x in commitments
        ]
        seconds = np.array([x.seconds for x in commitments])
        median = np.quantile(seconds, 0.5, weights=self._weights, method="inverted_cdf")
        return StreamPolicy(
            rule.error_rate,
            rule.deadline or 0,
            at_deadline,
            *self._outcome(answers, seconds),
            self._mean(seconds),
            float(median),
        )

    def _ended_early(self, replayed: Mapping[CommitmentRule, Sequence[Commitment]]) -> float | None:
        if not replayed:
            return None
        slowest = max(replayed, key=lambda rule: (rule.deadline, -rule.error_rate))
        return self._mean(
            [x.reason == "deadline" and not slowest.is_due(x.seconds) for x in replayed[slowest]]
        )

    def _outcome(self, answers: Answers, seconds: Array) -> tuple[float, Estimate, float | None]:
        """The share routed, the errors among them, and the mean cost."""
        routed = np.array([answer is not None for answer in answers])
        wrong = np.array([label_key(x or "") for x in answers]) != np.array(self._keys)
        errors = _share(wrong[routed], self._speakers[routed], self._weights[routed])
        return self._mean(routed), errors, self._cost(answers, seconds)

    def _cost(self, answers: Answers, seconds: Array) -> float | None:
        if self._costs is None:
            return None
        return self._mean(list(map(self._costs.of, self._dialects, answers, seconds, strict=True)))

    def _mean(self, values: Array | Sequence[float]) -> float:
        return float(np.average(values, weights=self._weights))


def _share(events: Array, speakers: Array, weights: Array) -> Estimate:
    """How often `events` (recordings,) is true, with an interval over speakers."""
    if not len(events):
        return Estimate(None, None, None)
    # That is the accuracy of trials whose right answer is always "it happened".
    scores, zeros = np.column_stack([events, ~events]).astype(float), np.zeros(len(events), int)
    return Trials(scores, zeros, speakers, zeros, zeros, weights).estimate(metrics.accuracy)
