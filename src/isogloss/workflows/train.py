"""Training one model."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from isogloss.core.errors import OptionError
from isogloss.core.options import TrainOptions
from isogloss.runtime.account import make_secret
from isogloss.workflows.arguments import CorpusLike, as_corpus, running, take_workers
from isogloss.workflows.confounds import check_channel
from isogloss.workflows.copies import landmarks
from isogloss.workflows.figures import measure
from isogloss.workflows.heldout import HeldOut
from isogloss.workflows.material import gather
from isogloss.workflows.model import Model
from isogloss.workflows.provenance import Provenance
from isogloss.workflows.recipe import make_recipe


def train(
    corpus: CorpusLike,
    systems: str | Iterable[str] | None = None,
    *,
    recipe: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Model:
    """Train `systems`, by default "encoder", and fuse them on held-out speakers.

    A corpus of tokens gets "prsvm" on every stream. `options` are `tokens` (sources for the
    systems that read tokens), and the fields of `TrainOptions` and of `Workers`.
    """
    workers = take_workers(options)
    corpus = as_corpus(corpus)
    plan = make_recipe(corpus, systems, recipe, options, TrainOptions)
    if plan.has_grid:
        raise OptionError(f"{recipe} holds a grid of values, which is for `isogloss compare`.")
    settings = TrainOptions.parse(plan.options)
    specs = [spec for choice in plan.choices for spec in choice.parts]
    with running(workers, len(corpus), (spec.front_end() for spec in specs)) as (cache, workers):
        material = gather(corpus, specs, settings, 2, cache, workers)
        model, trials = HeldOut(material, specs, settings, cache, workers).model(specs)
        record = replace(model.record, held_out=measure(trials, model.labels))
        recordings = [row.extracted for row in material.subset(material.whole).rows]
        clips = [recording.clip for recording in recordings]
        provenance = Provenance().plus(clips, landmarks(recordings, cache, workers), make_secret())
        if settings.audit and model.needs.audio:
            record = replace(record, channel=check_channel(clips, cache, workers))
        return replace(model, record=record, provenance=provenance)
