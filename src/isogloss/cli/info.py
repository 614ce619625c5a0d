"""`isogloss info`."""

import isogloss
from isogloss.cli import flags as f
from isogloss.cli.terminal import show, show_json


def info(model: f.ModelPath, as_json: f.Json = False) -> None:
    """Describe a model: its dialects, systems and held-out figures."""
    from isogloss.model.file import describe
    from isogloss.reports.summaries import model_summary

    loaded = isogloss.load_model(model)
    if as_json:
        show_json(describe(loaded))
    else:
        show(model_summary(loaded, detailed=True))
