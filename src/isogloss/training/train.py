"""Training one model."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

from isogloss.auditing.confounds import check_channel
from isogloss.clips.clip_set import open_clips
from isogloss.clips.copies import landmarks
from isogloss.core.errors import OptionError
from isogloss.core.keywords import StrPath, TrainKeywords
from isogloss.core.options import TrainOptions
from isogloss.corpus import Corpus, CorpusLike, as_corpus
from isogloss.corpus.corpus import speaker_basis
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.model.model import Model
from isogloss.runtime.account import make_secret
from isogloss.runtime.workers import Workers
from isogloss.stats.trials import measure
from isogloss.training.dataset import build_dataset, check_classes
from isogloss.training.heldout import HeldOut
from isogloss.training.other import sample_set_aside
from isogloss.training.recipe import make_recipe, with_detector


def train(
    corpus: CorpusLike,
    systems: str | Iterable[str] | None = None,
    *,
    tokens: StrPath | Iterable[StrPath] | None = None,
    recipe: StrPath | None = None,
    **options: Unpack[TrainKeywords],
) -> Model:
    """Train some systems, and calibrate and fuse them on held-out speakers.

    Args:
        corpus: A manifest, a folder, a `Corpus` or a list of `Utterance`.
        systems: Such as `"gmm-svm:mixtures=128"`. By default `encoder`, or for a corpus of tokens
            `prsvm` on every stream.
        tokens: Sources for the systems that read tokens, such as a phone recogniser's folder.
        recipe: A TOML file of systems and options.

    Examples:
        >>> model = isogloss.train("train.csv", ["encoder", "gmm-svm"], folds=3)
        >>> model.save("accents.isogloss")
    """
    workers, values = Workers.split_from(options)
    whose, values = split_voice_options(values)
    corpus = as_corpus(corpus)
    plan = make_recipe(corpus, systems, tokens, recipe, with_detector(values, whose), TrainOptions)
    if plan.has_grid:
        raise OptionError(f"{recipe} holds a grid of values, which is for `isogloss compare`.")
    with corpus.explaining_refusals():
        settings, labels = TrainOptions.parse(plan.options), check_classes(list(corpus), 2)
    others = (
        sample_set_aside(corpus, settings.seed) if settings.other and settings.calibrate else []
    )
    rows = choose_voices(Corpus([*corpus, *others]), whose).utterances
    with open_clips(rows[: len(corpus)], plan.sources, workers) as clips:
        data = build_dataset(clips, labels, plan.specs, settings, 2, rows[len(corpus) :])
        run = clips.run
        model, trials = HeldOut(data, plan.specs, settings, run).model(plan.specs)
        heard, recordings = data.recordings, data.subset(data.known).recordings
        provenance = (data.finetuned_on or model.provenance).plus(
            heard, landmarks(heard, run), make_secret()
        )
        channel = check_channel(recordings, run) if settings.audit and model.sources.audio else None
    held_out = measure(trials, model.labels, speaker_basis(clip.utterance for clip in recordings))
    record = replace(model.record, held_out=held_out, channel=channel)
    return replace(model, record=record, provenance=provenance)
