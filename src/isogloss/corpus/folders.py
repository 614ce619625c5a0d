"""A folder for each dialect, with a folder for each speaker inside it or without."""

import logging
import re
from contextlib import suppress
from pathlib import Path

from isogloss.core.errors import CorpusError, listing
from isogloss.core.labels import label_key
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import cells, delimited, excel, json_lines
from isogloss.corpus.audio_files import audio_files
from isogloss.corpus.ids import file_ids
from isogloss.corpus.reading import current, reading_as
from isogloss.corpus.splits import SPLIT_NAMES
from isogloss.runtime.outputs import tracking_files

log = logging.getLogger("isogloss")

OPTIONS = ()
NAME = "a folder for each dialect"
_SORTING_LEVELS = {"gender": cells.gender, "split": lambda name: name.lower() in SPLIT_NAMES}


def recognises(path: Path) -> bool:
    return path.is_dir()


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    found, repeated = audio_files(path)
    if repeated:
        log.warning(f"These links lead to folders that are read already:{listing(repeated, 5)}")
    names = [file.relative_to(path) for file in found]
    levels, utterances = _levels([name.parts[:-1] for name in names]), []
    for file, name, made in zip(found, names, file_ids(list(map(str, names))), strict=True):
        own = {role: name.parts[i] for role, i in levels.items() if i < len(name.parts) - 1}
        dialect, gender = (
            own.get("dialect", "").strip() or None,
            cells.gender(own.get("gender", "")),
        )
        columns = (("split", own["split"]),) if "split" in own else ()
        utterances.append(
            Utterance(made, str(file), dialect, own.get("speaker"), gender, columns=columns)
        )
    roles = current().roles
    for role, i in levels.items():
        example = next(name.parts[i] for name in names if i < len(name.parts) - 1)
        roles[role] = f"folders such as {example}"
    if manifests := _contradicting_manifests(path, {u.dialect for u in utterances}, options):
        log.warning(
            f"The subfolders of {path} are not its dialects. For labels, name a manifest:"
            + listing(manifests)
        )
        roles.clear()
        return [u._replace(dialect=None, speaker=None) for u in utterances]
    dialects = sorted({u.dialect for u in utterances if u.dialect})
    # Dialects have names, and people have numbers.
    numbered = len(dialects) > 2 and all(re.search(r"\d\d", name) for name in dialects)
    if numbered and "speaker" not in levels and not (options.speakers or options.pattern):
        log.warning(
            f"The folders {', '.join(dialects[:3])} and so on are taken for dialects. If they are "
            "speakers, give a table of their dialects with --speakers."
        )
    return utterances


def _levels(folders: list[tuple[str, ...]]) -> dict[str, int]:
    """The depth of each role's folders, given those above each file."""
    distinct = set(folders)
    levels = {"dialect": 0} if any(distinct) else {}
    for depth in range(1, max(map(len, distinct), default=0)):
        here = {own[: depth + 1] for own in distinct if len(own) > depth}
        names = {own[-1] for own in here}
        if role := next((x for x, fits in _SORTING_LEVELS.items() if all(map(fits, names))), None):
            levels.setdefault(role, depth)
        # A level with one name, such as wav, says nothing. A lone folder may be a lone speaker.
        elif len(names) > 1 or len(here) == 1:
            levels.setdefault("speaker", depth)
    return levels


def _contradicting_manifests(
    folder: Path, subfolders: set[str | None], options: CorpusOptions
) -> list[str]:
    """Manifests whose labels differ from the subfolders' names, as when one is just `audio`."""
    names = {label_key(name) for name in subfolders if name}
    found = []
    for path in sorted(folder.iterdir()) if names else []:
        for layout in (
            layout for layout in (delimited, excel, json_lines) if layout.recognises(path)
        ):
            # It may be a table of something else, and a look at it does not make it an input.
            with suppress(CorpusError), tracking_files(), reading_as(""):
                labels = {label_key(u.dialect) for u in layout.read(path, options) if u.dialect}
                found += [str(path)] if labels and labels.isdisjoint(names) else []
    return found
