"""Tell which dialect or accent is spoken in a recording.

Names load on first use, so that importing the package, and `isogloss --help`, stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from isogloss.core.errors import (
        AudioError,
        CorpusError,
        IsoglossError,
        ModelError,
        OptionError,
        OutputError,
    )
    from isogloss.core.result import Result
    from isogloss.core.scores import Scores
    from isogloss.core.stream import Stream
    from isogloss.core.utterance import Utterance
    from isogloss.corpus import Corpus, load_corpus
    from isogloss.reports.explanation import write_account, write_explanation
    from isogloss.reports.report import export_report, write_report
    from isogloss.workflows.account import explain_recording
    from isogloss.workflows.adapt import adapt
    from isogloss.workflows.audit import audit
    from isogloss.workflows.compare import Comparison, compare
    from isogloss.workflows.evaluate import Evaluation, evaluate
    from isogloss.workflows.explain import explain
    from isogloss.workflows.identify import identify
    from isogloss.workflows.model import Model
    from isogloss.workflows.model_file import load_model
    from isogloss.workflows.train import train
    from isogloss.workflows.transcribe import transcribe

_HOMES = {
    "core.errors": (
        "AudioError",
        "CorpusError",
        "IsoglossError",
        "ModelError",
        "OptionError",
        "OutputError",
    ),
    "core.result": ("Result",),
    "core.utterance": ("Utterance",),
    "corpus": ("Corpus", "load_corpus"),
    "core.scores": ("Scores",),
    "reports.explanation": ("write_account", "write_explanation"),
    "reports.report": ("export_report", "write_report"),
    "workflows.adapt": ("adapt",),
    "workflows.audit": ("audit",),
    "workflows.explain": ("explain",),
    "workflows.account": ("explain_recording",),
    "workflows.compare": ("Comparison", "compare"),
    "workflows.evaluate": ("Evaluation", "evaluate"),
    "workflows.identify": ("identify",),
    "workflows.model": ("Model",),
    "workflows.model_file": ("load_model",),
    "workflows.train": ("train",),
    "workflows.transcribe": ("transcribe",),
    "core.stream": ("Stream",),
}

__all__ = [
    "AudioError",
    "Comparison",
    "Corpus",
    "CorpusError",
    "Evaluation",
    "IsoglossError",
    "Model",
    "ModelError",
    "OptionError",
    "OutputError",
    "Result",
    "Scores",
    "Stream",
    "Utterance",
    "adapt",
    "audit",
    "compare",
    "evaluate",
    "explain",
    "explain_recording",
    "export_report",
    "identify",
    "load_corpus",
    "load_model",
    "train",
    "transcribe",
    "write_account",
    "write_explanation",
    "write_report",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"isogloss.{home}"), name)
    raise AttributeError(f"module 'isogloss' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
