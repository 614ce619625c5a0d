"""`isogloss info`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.terminal import show, show_json
from isogloss.core.options import CorpusOptions


@f.with_flags(CorpusOptions)
def info(
    name: Annotated[
        str,
        typer.Argument(metavar="MODEL|CORPUS", help="A model, as for other commands, or a corpus."),
    ],
    as_json: f.Json = False,
    **flags: Any,
) -> None:
    """Describe a model and its held-out figures, or show how a corpus is read."""
    from isogloss.corpus import find_format
    from isogloss.model.file import describe
    from isogloss.model.opening import names_a_model
    from isogloss.reports.corpora import corpus_facts, corpus_summary
    from isogloss.reports.origins import bundle_summary, imported_summary
    from isogloss.reports.summaries import model_summary

    path = Path(name)
    if not names_a_model(name) and path.exists() and find_format(path):
        (corpus,) = f.read_corpora(flags, None, path)
        facts = corpus_facts(corpus)
        show_json(facts) if as_json else show(corpus_summary(corpus, facts))
        return
    loaded = isogloss.load_model(name)
    f.refuse_unused("is for a corpus, not for a model", **f.given(flags, CorpusOptions))
    if as_json:
        show_json(describe(loaded))
        return
    show(imported_summary(loaded) if loaded.imported else model_summary(loaded, detailed=True))
    if loaded.networks:
        show(f"\n{bundle_summary(loaded)}")
