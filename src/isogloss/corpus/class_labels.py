"""Hugging Face datasets store labels as numbers, and their names elsewhere."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from isogloss.corpus.text import read_text

# What metadata of another shape raises. The labels then stay numbers.
UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


def card_names(folder: Path) -> dict[str, list[str]]:
    """Each column's class names, from the README of the dataset in or above `folder`."""
    import yaml

    for card in (above / "README.md" for above in (folder, *folder.resolve().parents[:3])):
        with suppress(*UNREADABLE, yaml.YAMLError):
            # The base loader makes only text, lists and mappings, so NO and 007 stay as typed.
            info = yaml.load(read_text(card).split("---")[1], yaml.BaseLoader)["dataset_info"]
            (config,) = info if isinstance(info, list) and len(info) == 1 else [info]
            kinds = {feature["name"]: feature.get("dtype") for feature in config["features"]}
            found = {
                column: kind["class_label"]["names"]
                for column, kind in kinds.items()
                if isinstance(kind, dict) and "class_label" in kind
            }
            return {
                column: [names[str(i)] for i in range(len(names))]
                if isinstance(names, dict)
                else names
                for column, names in found.items()
            }
    return {}


def name_classes(rows: list[list[str]], names: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """Put the names in place of the numbers. -1 means that a row has no label."""
    for at, column in enumerate(rows[0] if rows else []):
        meaning = {str(i): str(name) for i, name in enumerate(names.get(column, []))}
        meaning |= {"-1": "", "": ""}
        filled = [row for row in rows[1:] if at < len(row)]
        if column in names and all(row[at] in meaning for row in filled):
            for row in filled:
                row[at] = meaning[row[at]]
    return rows
