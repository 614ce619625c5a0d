"""Speaker ids that start again in each dialect or file, such as speaker_01."""

import os
from collections import Counter
from operator import attrgetter

from isogloss.core.labels import label_key
from isogloss.core.utterance import Utterance
from isogloss.corpus.reading import current

_MANY = 0.2  # of all the ids. In a large corpus, a few people do give two dialects.


def settle_ids(utterances: list[Utterance], scope: str, in_folders: bool) -> list[Utterance]:
    """Make one id one person, where an id holds only within its dialect or file.

    If `scope` is auto and a manifest leaves that in doubt, the reading gets a question.
    """
    if scope == "shared":
        return utterances
    if scope == "per-file":
        return [
            u._replace(speaker=f"{_file(u)}/{u.speaker}") if u.speaker else u for u in utterances
        ]
    pairs = set(map(attrgetter("speaker", "dialect"), utterances))
    keys = {
        (label_key(speaker), label_key(dialect))
        for speaker, dialect in pairs
        if speaker and dialect
    }
    dialects = Counter(speaker for speaker, _ in keys)
    shared = {speaker for speaker, count in dialects.items() if count > 1}
    if scope == "per-dialect" or (in_folders and shared):
        return [
            u._replace(speaker=f"{u.dialect}/{u.speaker}")
            if u.dialect and label_key(u.speaker or "") in shared
            else u
            for u in utterances
        ]
    if len(shared) >= max(2, _MANY * len(dialects)) or len(shared) == len(dialects) == 1:
        which = (
            "Every speaker id stands"
            if len(shared) == len(dialects)
            else f"{len(shared)} of {len(dialects)} speaker ids stand"
        )
        current().question = (
            f"{which} under several dialects, such as {min(shared)!r}. If they are people who "
            "speak several, pass --speaker-ids shared. If the ids start again in each dialect or "
            "each file, pass --speaker-ids per-dialect or --speaker-ids per-file."
        )
    return utterances


def _file(utterance: Utterance) -> str:
    """The file's name and its folder's, which do not change with the place of the corpus."""
    return "/".join(os.path.abspath(utterance.path or utterance.id).split(os.sep)[-2:])
