"""Tidies, merges and selects the dialect labels of a corpus."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from operator import attrgetter

from isogloss.core.errors import CorpusError, OptionError, listing, unknown
from isogloss.core.labels import label_key
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import Corpus, speaker_of

log = logging.getLogger("isogloss")


def choose_labels(utterances: list[Utterance], options: CorpusOptions) -> Corpus:
    """Merge, then give each dialect its most common spelling, then set some aside."""
    counts = Counter(filter(None, map(attrgetter("dialect"), utterances)))
    merges = _merges(options.merge, counts)
    usual = {label_key(new): new for new in merges.values()}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        usual.setdefault(label_key(label), label)
    final = {label: merges.get(label_key(label)) or usual[label_key(label)] for label in counts}
    renamed: dict[str | None, str] = {old: new for old, new in final.items() if old != new}
    if renamed:
        utterances = [
            u._replace(dialect=renamed[u.dialect]) if u.dialect in renamed else u
            for u in utterances
        ]
    if not options.keep and not options.min_speakers:
        return Corpus(utterances)

    kept = set(final.values())
    if options.keep:
        keys = set(map(label_key, kept))
        names = [
            x
            for text in options.keep
            for x in ([text] if label_key(text) in keys else text.split(","))
        ]
        _check_known(names, kept)
        kept = {label for label in kept if label_key(label) in map(label_key, names)}
    if options.min_speakers:
        speakers = defaultdict(set)
        for utterance in utterances:
            speakers[utterance.dialect].add(speaker_of(utterance))
        if few := sorted(label for label in kept if len(speakers[label]) < options.min_speakers):
            log.warning(f"Left out {len(few)} labels with too few speakers:{listing(few, 5)}")
        kept -= set(few)
    if not kept:
        raise CorpusError("No dialect is left after --keep and --min-speakers.")
    aside = (u for u in utterances if u.dialect and u.dialect not in kept)
    return Corpus((u for u in utterances if u.dialect in kept), aside)


def _merges(settings: Iterable[str], labels: Collection[str]) -> dict[str, str]:
    """From each old label's key to its new label."""
    pairs = [setting.rpartition("=")[::2] for setting in settings]
    if not all(old.strip() and new.strip() for old, new in pairs):
        raise OptionError("Write a merge as OLD=NEW, once for each old label.")
    _check_known([old for old, _ in pairs], labels)
    spelling = {label_key(new): new.strip() for _, new in pairs}
    return {label_key(old): spelling[label_key(new)] for old, new in pairs}


def _check_known(names: Iterable[str], labels: Collection[str]) -> None:
    """A near miss is a typing mistake. Other labels may just be absent, as from a test set."""
    keys, asked = set(map(label_key, labels)), set(map(label_key, names))
    for name in names:
        if label_key(name) not in keys:
            if get_close_matches(label_key(name), keys - asked, cutoff=0.8):
                raise OptionError(unknown("label", name, sorted(labels))[:1000])
            log.warning(f"The corpus has no label {name!r}.")
