"""Recordings played as live streams. One playing of each serves every error rate and deadline."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.errors import OptionError
from isogloss.core.result import Commitment, Result
from isogloss.core.utterance import Utterance, Voices
from isogloss.inference.commitment import CommitmentRule
from isogloss.inference.decision import Decision
from isogloss.inference.identifier import Identifier
from isogloss.inference.live import LiveStream
from isogloss.inference.parameters import Parameters
from isogloss.runtime.workers import Workers
from isogloss.voices.reader import Reader

ERROR_RATES = (0.01, 0.05, 0.1, 0.2)
DEADLINES = (3.0, 5.0, 10.0, 15.0, 30.0)  # seconds
_MOST_RULES = 1000


class Look(NamedTuple):
    result: Result  # without `committed`
    scheduled: bool  # if not, only a stream whose deadline falls here would take it


def commitment(looks: Sequence[Look], rule: CommitmentRule) -> Commitment:
    """What a stream under a `rule` of the replay would commit to."""
    before = looks[0].result
    for result, scheduled in looks[1:]:
        if scheduled or rule.is_due(result.seconds or 0):
            before = rule.apply(result, before)
            if before.committed:
                break
    assert before.committed  # the looks go on to the last deadline, or to the end
    return before.committed


@dataclass(frozen=True)
class Replay:
    """The rules to try. Each has a deadline, and gives its best answer there."""

    rules: tuple[CommitmentRule, ...]

    @classmethod
    def make(
        cls,
        parameters: Parameters,
        error_rates: float | Iterable[float] | None,
        deadlines: float | Iterable[float] | None,
    ) -> Self:
        """Every pair of an error rate and a deadline, with the usual ones where none is given."""
        rates, seconds = _several(error_rates) or ERROR_RATES, _several(deadlines) or DEADLINES
        if len(rates) * len(seconds) > _MOST_RULES:
            raise OptionError(f"A replay tries up to {_MOST_RULES} error rates times deadlines.")
        pairs = product(rates, seconds)
        return cls(tuple(CommitmentRule.make(parameters, *pair) for pair in pairs))

    def run(
        self,
        identifier: Identifier,
        decision: Decision,
        utterances: Sequence[Utterance],
        workers: Workers,
    ) -> dict[CommitmentRule, list[Commitment]]:
        """For each rule, every utterance's commitment. The `workers` are started."""
        player = _Player(identifier, decision, self.rules)
        played = list(workers.stage("Replaying as streams", player, list(utterances)))
        return {rule: [own[i] for own in played] for i, rule in enumerate(self.rules)}


@dataclass(frozen=True)
class _Player:
    identifier: Identifier
    decision: Decision
    rules: tuple[CommitmentRule, ...]

    def __call__(self, utterance: Utterance) -> list[Commitment]:
        looks = list(self._looks(utterance))
        return [commitment(looks, rule) for rule in self.rules]

    def _looks(self, utterance: Utterance) -> Iterator[Look]:
        """A stream's first result and its looks, until every rule has committed.

        Up to its commitment, a stream looks at the same times under any rule, but for its deadline.
        So the stream with the lowest error rate and the last deadline sees what all others would.
        """
        slowest = replace(
            self.rules[0],
            error_rate=min(rule.error_rate for rule in self.rules),
            deadline=max(rule.deadline or 0 for rule in self.rules),
        )
        rate = self.identifier.parameters.analysis.rate
        # Turns leave no voices to tell apart.
        voices: Voices | None = None if utterance.turns is None else "mix"
        stream = LiveStream(self.identifier, self.decision, slowest, rate, voices=voices)
        yield Look(stream.result, True)
        with Reader() as reader:
            for second in _seconds(reader.blocks(utterance, utterance.spans(), rate, []), rate):
                last, began = stream.result, stream.seconds
                if stream.push(second) is not last:
                    yield Look(replace(stream.result, committed=None), True)
                elif len(second) == rate and any(
                    rule.is_due(stream.seconds) and not rule.is_due(began) for rule in self.rules
                ):
                    yield Look(stream.peek(), False)
                if stream.committed:
                    return
        yield Look(replace(stream.finish(), committed=None), True)


def _seconds(blocks: Iterable[Array], rate: int) -> Iterator[Array]:
    """The samples a second at a time, and then any rest."""
    waiting = np.empty(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) >= rate:
            second, waiting = np.split(waiting, [rate])
            yield second
    yield waiting


def _several(values: float | Iterable[float] | None) -> list[float]:
    """In order, and each once."""
    given = values if isinstance(values, Iterable) else [] if values is None else [values]
    return sorted(set(map(float, given)))
