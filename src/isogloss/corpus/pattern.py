"""Roles from the parts of a path, by a pattern such as {dialect}/*_{speaker}_*."""

import logging
import os
import re

from isogloss.core.errors import CorpusError, OptionError, listing
from isogloss.core.utterance import Utterance
from isogloss.corpus import cells
from isogloss.corpus.reading import current

log = logging.getLogger("isogloss")

_ROLES = ("dialect", "speaker", "gender", "fold")
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*?", "?": "[^/]"}
_MOST_WILDCARDS = 12  # matching takes a time that grows with this power of a name's length


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """It matches the end of a path, from the start of some folder's or file's name."""
    parts, names = re.split(r"(\{[^{}]*\}|\*\*/|\*+|\?)", pattern.replace("\\", "/")), list[str]()
    if any("{" in text or "}" in text for text in parts[::2]) or len(parts[1::2]) > _MOST_WILDCARDS:
        raise OptionError(f"The pattern {pattern!r} has a stray brace, or too many wildcards.")
    for i, part in enumerate(parts):
        if i % 2 == 0:
            parts[i] = re.escape(part)
        elif part[0] != "{":
            parts[i] = _WILDCARDS.get(part, _WILDCARDS["*"])
        elif not (name := part[1:-1].strip().lower()).isidentifier():
            raise OptionError(f"In a pattern, braces hold a name such as {{speaker}}, not {part}.")
        else:
            parts[i] = f"(?P={name})" if name in names else f"(?P<{name}>[^/]+?)"
            names.append(name)
    if not names:
        raise OptionError(f"The pattern {pattern!r} names nothing, such as {{speaker}}.")
    # Users write the extension out of habit.
    return re.compile(rf"(?:^|/){''.join(parts)}(?:\.[^./]*)?$")


def apply_pattern(utterances: list[Utterance], pattern: str) -> list[Utterance]:
    """Give each utterance the roles that the pattern names. Other names become columns."""
    compiled = compile_pattern(pattern)
    paths = {u.path: os.path.abspath(u.path).replace(os.sep, "/") for u in utterances if u.path}
    found = {name: match.groupdict() for name, x in paths.items() if (match := compiled.search(x))}
    if not found:
        raise CorpusError(f"The pattern {pattern!r} fits none of the paths:{listing(paths, 3)}")
    if missed := [name for name in paths if name not in found]:
        log.warning(
            f"The pattern does not fit {len(missed)} files, which get no label:{listing(missed, 5)}"
        )
    reading, result = current(), []
    for u in utterances:
        values = found.get(u.path) or dict.fromkeys(["dialect", *compiled.groupindex], "")
        # A folder that the pattern gives one role does not keep another.
        taken = {x: None for x in _ROLES[:2] if getattr(u, x) in values.values()}
        roles = taken | {x: values[x] or None for x in _ROLES if x in values}
        if "gender" in roles:
            roles["gender"] = cells.gender(values["gender"])
        others = tuple(item for item in values.items() if item[0] not in _ROLES)
        result.append(u._replace(**roles, columns=u.columns + others))  # type: ignore[arg-type]
    reading.roles |= {name: "the pattern" for name in compiled.groupindex if name in _ROLES}
    reading.unused |= dict.fromkeys(name for name in compiled.groupindex if name not in _ROLES)
    return result
