"""Other systems' scores, calibrated and fused beside our own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError
from isogloss.core.options import CompareOptions
from isogloss.core.scores import Scores
from isogloss.corpus.corpus import deal_folds, given_folds, speaker_of
from isogloss.evaluation.comparison import FUSION, Comparison
from isogloss.evaluation.score_files import scored_rows
from isogloss.evaluation.testset import make_trials
from isogloss.stats.calibration import held_out_calibration
from isogloss.stats.trials import Trials
from isogloss.training.dataset import check_classes

_PROTOCOL = "score files calibrated and fused across folds of the tested speakers"


def with_outside_scores(
    comparison: Comparison, files: dict[str, Scores], settings: CompareOptions
) -> Comparison:
    """Add the files' systems. Only what every system scored is kept, so all face the same test."""
    utterances, labels, own = comparison.utterances, comparison.labels, comparison.trials
    for title, scores in files.items():
        if lacking := sorted(set(labels) - set(scores.labels)):
            raise CorpusError(f"{title} has no scores for {', '.join(lacking)}. Use --keep.")
    kept, skipped = scored_rows(utterances, files)
    check_classes(kept, 2)
    ids, left_out = [u.id for u in kept], {row.utterance.id for row in skipped}
    rows = np.array([u.id not in left_out for u in utterances])
    seconds = next(iter(own.values())).seconds[rows] if own else np.zeros(len(kept))

    def trials(likelihoods: Array, refused: Array | None = None) -> Trials:
        refused = np.zeros(len(kept), bool) if refused is None else refused
        return make_trials(kept, labels, likelihoods, seconds, refused, settings.per_speaker)

    found = {t: trials(x.likelihoods[rows], x.refused[rows]) for t, x in own.items() if t != FUSION}
    columns = {title: scores.aligned(ids, labels) for title, scores in files.items()}
    speakers, dialects = [speaker_of(u) for u in kept], [u.dialect for u in kept]
    folds = np.array(
        given_folds(kept) or deal_folds(speakers, dialects, settings.folds, settings.seed)
    )

    def calibrated(matrices: Sequence[Array]) -> Trials:
        stacked, plain = np.stack(matrices, axis=1), trials(np.sum(matrices, axis=0))
        if not settings.calibrate:
            return plain
        equal = np.ones(len(kept))
        return trials(
            held_out_calibration(stacked, equal, plain.truth, plain.speakers, equal, folds)
        )

    everyone = [*(x.likelihoods for x in found.values()), *columns.values()]
    found |= {title: calibrated([matrix]) for title, matrix in columns.items()}
    if len(everyone) > 1:
        found[FUSION] = calibrated(everyone)
    return replace(
        comparison,
        protocol=f"{comparison.protocol}, with {_PROTOCOL}" if own else _PROTOCOL,
        utterances=tuple(kept),
        trials=found,
        skipped=(*comparison.skipped, *skipped),
    )
