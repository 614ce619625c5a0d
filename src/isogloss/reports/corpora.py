"""How a corpus was read, for people and as JSON."""

import os
from collections import Counter, defaultdict
from typing import Any

from isogloss.core.errors import listing
from isogloss.core.locator import locate
from isogloss.core.text import printable
from isogloss.corpus import Corpus
from isogloss.corpus.reading import Reading
from isogloss.reports.text import count, table

_MOST_DIALECTS = 40


def corpus_line(corpus: Corpus) -> str:
    """Its size, and where its dialects and speakers came from."""
    speakers = len({u.speaker for u in corpus} - {None})
    sizes = [count(len(corpus), "row"), count(len(corpus.labels), "dialect")]
    sizes += [count(speakers, "speaker")] if speakers else []
    reading = corpus.reading or Reading("given")
    remedy = "" if speakers else " If the paths name the speakers, pass --pattern."
    return printable(f"{corpus.name}: {', '.join(sizes)}. {reading.describe()}{remedy}")


def corpus_facts(corpus: Corpus) -> dict[str, Any]:
    """What `isogloss info --json` prints. It looks for every file, and decodes none."""
    reading, rows, speakers = (
        corpus.reading or Reading(),
        Counter(u.dialect for u in corpus),
        defaultdict(set),
    )
    for utterance in corpus:
        speakers[utterance.dialect].add(utterance.speaker)
    files = dict.fromkeys(u.path for u in corpus if u.path)
    return {
        "layout": reading.layout,
        "roles": reading.roles,
        "other_columns": list(reading.unused),
        "rows": len(corpus),
        "files": len(files),
        "speakers": len(set().union(*speakers.values()) - {None}),
        "dialects": {
            x: {"rows": rows[x], "speakers": len(speakers[x] - {None})} for x in corpus.labels
        },
        "rows_without_dialect": rows[None],
        "rows_without_speaker": sum(not u.speaker for u in corpus),
        "rows_set_aside": len(corpus.set_aside),
        "streams": list(corpus.streams),
        "missing": [name for name in files if not os.path.exists(locate(name).file)],
        "question": reading.question,
    }


def corpus_summary(corpus: Corpus, facts: dict[str, Any]) -> str:
    files = f" of {count(facts['files'], 'file')}" if facts["files"] else ""
    roles = [[role.capitalize(), source] for role, source in facts["roles"].items()]
    roles += [
        [title, ", ".join(facts[key])]
        for title, key in (("Tokens", "streams"), ("Other columns", "other_columns"))
        if facts[key]
    ]
    largest = sorted(facts["dialects"].items(), key=lambda item: -item[1]["rows"])
    dialects = [
        [label, own["speakers"] or "", own["rows"]]
        for label, own in sorted(largest[:_MOST_DIALECTS])
    ]
    notes = (
        [f"... and {len(largest) - _MOST_DIALECTS} smaller dialects."]
        if largest[_MOST_DIALECTS:]
        else []
    )
    for what, remedy in (("dialect", "--dialect-column"), ("speaker", "--speaker-column")):
        if lacking := facts[f"rows_without_{what}"]:
            notes.append(
                f"No {what} for {count(lacking, 'row')}. See {remedy}, --pattern and --speakers."
            )
    if aside := facts["rows_set_aside"]:
        notes.append(f"Set aside: {count(aside, 'row')}.")
    if missing := facts["missing"]:
        shown = listing(map(printable, missing), 5)
        notes.append(
            f"Missing: {count(len(missing), 'file')}. --audio-folder says where to look.{shown}"
        )
    first = corpus[0]
    said = ", ".join(f"{name} {value[:40]}" for name, value in first.details().items() if value)
    paragraphs = [
        printable(
            f"{corpus.name}: {count(facts['rows'], 'row')}{files}, read as {facts['layout']}."
        ),
        table(roles, "<<") if roles else "",
        table([["Dialect", "Speakers", "Rows"], *dialects]) if dialects else "",
        printable(f"The first row is {first.id}: {', '.join(filter(None, [first.path, said]))}"),
        "\n".join([*notes, *filter(None, [facts["question"] and printable(facts["question"])])]),
    ]
    return "\n\n".join(filter(None, paragraphs))
