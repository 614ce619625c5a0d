"""Runs speed benchmarks by name. By default, all that need neither a GPU nor half an hour."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

HOMES = {
    "gmm": "acoustic",
    "cepstra": "acoustic",
    "cores": "acoustic",
    "encoder": "default_system",
    "startup": "default_system",
    "manifest": "manifests",
    "ngrams": "phonotactic",
    "but": "phonotactic",
    "commands": "commands",
    "shapes": "commands",
    "length": "scaling",
    "server": "serving",
    "cluster": "scaling",
    "scale": "scaling",
    "feeding": "feeding",
    "gpu": "on_gpu",
}
ON_REQUEST = ("scale", "gpu")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME[=PATH]",
        help=f"{', '.join(HOMES)}. ngrams takes a folder of token files, but a BUT model, and "
        "length and server a model file.",
    )
    names = parser.parse_args().names or [name for name in HOMES if name not in ON_REQUEST]
    if not {name.partition("=")[0] for name in names} <= set(HOMES):
        parser.error(f"choose from {', '.join(HOMES)}")
    for name, _, path in (name.partition("=") for name in names):
        with tempfile.TemporaryDirectory() as folder:
            os.environ["ISOGLOSS_CACHE"] = os.path.join(folder, "cache")
            given = [Path(path)] if path else []
            getattr(import_module(HOMES[name]), name)(Path(folder), *given)
