"""Scoring several systems, and their fusion, on the same held-out speakers."""

import logging
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Unpack

from isogloss.clips.clip_set import open_clips
from isogloss.core.errors import OptionError
from isogloss.core.keywords import CompareKeywords, StrPath
from isogloss.core.labels import label_key
from isogloss.core.options import CompareOptions
from isogloss.corpus import Corpus, CorpusLike, as_corpus
from isogloss.corpus.corpus import given_folds
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.evaluation.breakdown import column_names
from isogloss.evaluation.comparison import Comparison
from isogloss.evaluation.contest import Contest
from isogloss.evaluation.fusion import with_outside_scores
from isogloss.evaluation.score_files import ScoresLike, as_scores, refuse_score_scale
from isogloss.evaluation.testset import require_common_labels, usable_cut
from isogloss.runtime.workers import Workers
from isogloss.training.dataset import check_classes
from isogloss.training.recipe import make_recipe, several, with_detector

log = logging.getLogger("isogloss")


def compare(
    corpus: CorpusLike,
    systems: str | Iterable[str] | None = None,
    *,
    test: CorpusLike | None = None,
    tokens: StrPath | Iterable[StrPath] | None = None,
    recipe: StrPath | None = None,
    scores: StrPath | Iterable[StrPath] | Mapping[str, ScoresLike] = (),
    learning_curve: bool = False,
    **options: Unpack[CompareKeywords],
) -> Comparison:
    """Score several systems, and their fusion, on the same held-out speakers.

    Each fold's model is trained, tuned and calibrated as `train` would, without that fold.

    Args:
        test: A corpus to test on, in place of folds of `corpus`.
        scores: Other systems' scores of the tested recordings. Without `systems`, none is trained.
        learning_curve: Also train on fewer speakers, in four steps down to two a dialect.

    The other arguments are those of `train`.

    Examples:
        >>> comparison = isogloss.compare("all.csv", ["encoder", "gmm-svm"])
        >>> comparison.differences[0].exceeds_noise
        True
    """
    workers, values = Workers.split_from(options)
    whose, values = split_voice_options(values)
    corpus, test = as_corpus(corpus), None if test is None else as_corpus(test)
    name = ", tested on ".join(own.name for own in (corpus, test) if own and own.name)
    as_read, corpus = corpus, choose_voices(corpus, whose)
    plan = make_recipe(
        corpus, systems, tokens, recipe, with_detector(values, whose), CompareOptions
    )
    settings, files, notes = CompareOptions.parse(plan.options), {}, []
    named = scores if isinstance(scores, Mapping) else {os.fspath(x): x for x in several(scores)}
    if not named:
        refuse_score_scale(settings)
    for title, source in named.items():
        files[title], reading = as_scores(source, corpus.labels, settings.score_scale)
        notes += reading
    if test is not None:
        spelling = {label_key(label): label for label in corpus.labels}
        test = Corpus(
            u._replace(dialect=spelling.get(label_key(u.dialect or ""), u.dialect))
            for u in choose_voices(test, whose)
        )
        require_common_labels(test.labels, corpus.labels)

    columns = column_names(settings.by, test or corpus)
    if files and not (systems or recipe or tokens):
        if settings.cut:
            raise OptionError("Scores from a file cannot be cut into pieces.")
        tested = tuple(u for u in test or corpus if u.dialect in corpus.labels)
        found = Comparison("", corpus.labels, tested, {})
    else:
        settings = replace(settings, cut=usable_cut(settings.cut, plan.sources))
        if test is None:
            given_folds(list(corpus))  # a fault in them is raised before the long work
        with as_read.explaining_refusals():
            labels = check_classes(list(corpus), 3 if test is None else 2)
        with open_clips(corpus, plan.sources, workers) as clips:
            contest = Contest(plan, settings, clips, labels)
            found = (
                contest.on_test(test, learning_curve) if test else contest.on_folds(learning_curve)
            )
    if files:
        found = with_outside_scores(found, files, settings)
    found = replace(found, notes=(*notes, *found.notes), corpus_name=name, columns=columns)
    for note in found.notes:
        log.warning(note)
    return found
