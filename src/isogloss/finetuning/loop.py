"""Training until held-out speakers stop gaining, in a way that survives being killed."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from isogloss.audio.windows import Analysis
from isogloss.clips.clip import Clip
from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import OptionError
from isogloss.core.options import FinetuneOptions
from isogloss.finetuning.examples import Examples, decoded
from isogloss.runtime.cache import MissingEntry
from isogloss.runtime.run import Run
from isogloss.stats import metrics
from isogloss.stats.calibration import balanced_weights, fit_calibration

if TYPE_CHECKING:
    from isogloss.finetuning.tuner import Tuner

log = logging.getLogger("isogloss")

_PROBED, _CHECKED = 2000, 1000  # windows that start the head, and that judge each round
_ROUND_STEPS = (10, 500)  # a round is half an epoch, within these bounds
_PATIENCE = 4  # rounds without a gain
_WARM_UP_STEPS = 20
_AVERAGED_SHARE = 0.2  # of the steps so far: about how far back the weights' running average goes
_SAVE_SECONDS = 60


class Round(NamedTuple):
    """How the head did on the windows of the speakers who decide when to stop."""

    epochs: float
    balanced_accuracy: float
    cllr: float  # bits, once its scores are scaled


@dataclass
class Loop:
    """One run of fine-tuning. Its state is the cache's entry `key`, so a rerun continues it."""

    tuner: Tuner
    training: Examples
    stopping: Examples
    analysis: Analysis
    options: FinetuneOptions
    run: Run
    key: str

    def __post_init__(self) -> None:
        self._epoch = len(self.training) / self.options.batch  # in steps
        self._last_step = max(1, math.floor(self.options.epochs * self._epoch))
        self._round = int(np.clip(round(self._epoch / 2), *_ROUND_STEPS))
        self._decode = partial(decoded, self.analysis, self.tuner.bands, self.run.cache)
        self._step, self._saved_at = 0, time.monotonic()
        self._rounds: list[Round] = []
        self._best: Arrays = {}

    def finish(self) -> tuple[Arrays, list[Round]]:
        """What had been learned by the best round, and every round. The first is the base's."""
        with suppress(MissingEntry):
            self._restore()
        if not self._rounds:
            self._probe()
            self._judge()
        while self._step < self._last_step and self._rounds_since_best < _PATIENCE:
            end = len(self._rounds) * self._round
            # A few steps left over are not worth a check of their own.
            self._train(end if end + self._round / 2 <= self._last_step else self._last_step)
            self._judge()
        return self._best, self._rounds

    @property
    def _rounds_since_best(self) -> int:
        return len(self._rounds) - 1 - int(np.argmin([own.cllr for own in self._rounds]))

    def _probe(self) -> None:
        """Fit the head alone. The gradients of a random one would spoil the pretrained layers."""
        from sklearn.linear_model import LogisticRegression

        examples = self.training
        vectors, rows = self._apply("Starting the head", self.tuner.embed, examples, _PROBED)
        mean, scale = vectors.mean(axis=0), vectors.std(axis=0).mean() * vectors.shape[1] ** 0.25
        weights = balanced_weights(examples.truth[rows], examples.speakers[rows]) * len(rows)
        fitted = LogisticRegression(max_iter=1000).fit(
            (vectors - mean) / scale, examples.truth[rows], weights
        )
        head = np.zeros((len(examples.labels), len(mean) + 1))
        # For two labels it has only the second's row.
        head[fitted.classes_[-len(fitted.coef_) :]] = np.c_[fitted.coef_ / scale, fitted.intercept_]
        self.tuner.start_head(head[:, :-1], head[:, -1], mean)

    def _train(self, until: int) -> None:
        options, steps = self.options, range(self._step, until)
        drawn = (self.training.draw(options.batch, options.seed, step) for step in steps)
        title = f"Fine-tuning, to epoch {until / self._epoch:.1f} of at most {options.epochs:g}"
        with self.run.workers.progress(title, len(steps)) as advance:
            for batch in self.run.workers.map(self._decode, drawn):
                self._step += 1
                rate = options.learning_rate * min(1, self._step / _WARM_UP_STEPS)
                share = min(1, 1 / (_AVERAGED_SHARE * self._step))
                if batch.mels:
                    self.tuner.step(batch.mels, self.training.truth[batch.rows], rate, share)
                advance(1)
                if time.monotonic() - self._saved_at > _SAVE_SECONDS:
                    self._save()

    def _judge(self) -> None:
        examples = self.stopping
        scores, rows = self._apply("Held-out speakers", self.tuner.scores, examples, _CHECKED)
        if not np.isfinite(scores).all():
            raise OptionError("Fine-tuning diverged. Try a lower learning rate.")
        scores, seconds, truth = scores[:, None], examples.seconds[rows], examples.truth[rows]
        calibration = fit_calibration(
            scores, seconds, truth, examples.speakers[rows], offsets=False
        )
        likelihoods = calibration(scores, seconds)
        accuracy, cllr = (
            metrics.plain(x, likelihoods, truth) for x in (metrics.balanced_accuracy, metrics.cllr)
        )
        self._rounds.append(Round(self._step / self._epoch, accuracy, cllr))
        if not self._rounds_since_best:
            self._best = self.tuner.learned()
        self._save()

    def _apply(
        self, stage: str, function: Callable[[list[Array]], Array], examples: Examples, most: int
    ) -> tuple[Array, Array]:
        """`function` of a sample's spectrograms, and the positions of its windows."""
        shards: Iterator[dict[int, Clip]] = map(
            dict, batched(examples.sample(most).items(), self.options.batch)
        )
        done = [
            (function(batch.mels), batch.rows)
            for batch in self.run.workers.stage(stage, self._decode, list(shards))
        ]
        values, rows = map(np.concatenate, zip(*done, strict=True))
        return values, rows

    def _save(self) -> None:
        with self.run.cache.write(self.key) as append:
            append({"step": np.array([self._step]), "rounds": np.array(self._rounds)})
            append(self._best)
            append(self.tuner.state())
        self._saved_at = time.monotonic()

    def _restore(self) -> None:
        progress, self._best, state = self.run.cache.read(self.key)
        self.tuner.restore(state)
        self._step = int(progress["step"][0])
        self._rounds = [Round(*row) for row in progress["rounds"].tolist()]
        log.warning(f"Continuing an earlier run, from epoch {self._step / self._epoch:.1f}.")
