"""The public names."""

import annotationlib
import inspect
import typing
from pathlib import Path

import pytest

import isogloss
from isogloss.core import keywords, options


@pytest.mark.parametrize("name", ["Run", "Train", "Test", "Compare", "Finetune", "Corpus"])
def test_the_typed_keywords_are_the_options(name):
    typed = getattr(keywords, f"{name}Keywords").__optional_keys__
    shared = {"executor", "progress", *options.RunOptions.describe()} if name != "Corpus" else set()
    if name not in ("Run", "Corpus"):
        shared |= options.VoiceOptions.describe().keys()
    assert typed == getattr(options, f"{name}Options").describe().keys() | shared


@pytest.mark.parametrize("name", isogloss.__all__)
def test_each_public_name_is_documented_and_takes_no_untyped_keywords(name):
    value = getattr(isogloss, name)
    assert (
        not inspect.ismodule(value) and value.__doc__ and not value.__doc__.startswith(f"{name}(")
    )
    assert f"::: isogloss.{name}\n" in (Path(__file__).parents[1] / "docs/api.md").read_text()
    if inspect.isfunction(value):
        assert (
            typing.Any
            not in annotationlib.get_annotations(
                value, format=annotationlib.Format.FORWARDREF
            ).values()
        )
