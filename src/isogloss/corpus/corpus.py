"""A list of utterances that splits by speaker."""

import os
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import isogloss
from isogloss.core.errors import CorpusError, OptionError, listing
from isogloss.core.labels import label_key
from isogloss.core.utterance import SpeakerBasis, Utterance
from isogloss.corpus.reading import Reading

NO_LABELS = (
    "The corpus has no dialect labels. A manifest needs a `dialect` column, and a Kaldi folder an "
    "utt2dialect (or name yours with --dialect-column); a folder needs a subfolder for each "
    "dialect."
)


def speaker_of(utterance: Utterance) -> str:
    """Who must stay on one side of every split: the speaker, or else a group or the recording."""
    if utterance.speaker:
        return label_key(utterance.speaker)
    if utterance.group:
        return utterance.group
    if not utterance.path:
        return f"utterance {original_id(utterance)}"
    return f"recording {os.path.abspath(utterance.path)}"


def speaker_basis(utterances: Iterable[Utterance]) -> SpeakerBasis:
    """What stands for the speakers of these utterances, where it is weakest."""
    nameless = [u for u in utterances if not u.speaker]
    if not nameless:
        return "ids"
    # A few files may have had too little speech to be grouped.
    if sum(not u.group for u in nameless) > len(nameless) / 10:
        return "recordings"
    return "voices" if any(u.path for u in nameless) else "programmes"


def original_id(utterance: Utterance) -> str:
    """The utterance's id, less the number that a corpus adds to a repeated one."""
    return re.sub(r"#\d+$", "", utterance.id)


class Corpus:
    """Utterances with unique ids. A repeated id gets `#2`, `#3` and so on.

    Attributes:
        set_aside: The labelled rows that `keep` or `min_speakers` left out. They are not among
            its utterances, and only `train` reads them, as examples of other dialects.
        name: What reports call it, such as its file's name.
        reading: How it was read, if `load_corpus` made it.
    """

    def __init__(
        self,
        utterances: Iterable[Utterance],
        set_aside: Iterable[Utterance] = (),
        name: str = "",
        reading: Reading | None = None,
    ) -> None:
        self.utterances = _with_unique_ids(tuple(utterances))
        self.set_aside, self.name, self.reading = tuple(set_aside), name, reading

    def __len__(self) -> int:
        return len(self.utterances)

    def __iter__(self) -> Iterator[Utterance]:
        return iter(self.utterances)

    def __getitem__(self, index: int) -> Utterance:
        return self.utterances[index]

    def __repr__(self) -> str:
        return f"<Corpus of {len(self)} utterances in {len(self.labels)} dialects>"

    @property
    def labels(self) -> tuple[str, ...]:
        """The dialects, sorted."""
        return tuple(sorted({u.dialect for u in self if u.dialect}))

    @cached_property
    def streams(self) -> tuple[str, ...]:
        """The names of the token streams that it brings."""
        return tuple(sorted({stream.name for u in self for stream in u.streams}))

    def require_settled(self) -> None:
        """Raise CorpusError if it is in doubt whether one speaker id is one person."""
        if self.reading and self.reading.question:
            raise CorpusError(self.reading.question)

    @contextmanager
    def explaining_refusals(self) -> Iterator[None]:
        """Add to a CorpusError which role was given to what, since that is often the cause."""
        try:
            yield
        except CorpusError as error:
            if self.reading is None:
                raise
            raise CorpusError(f"{error}\n{self.reading.advice()}") from None

    def to_pandas(self) -> Any:
        """A frame with a row for each utterance, and all the corpus's columns."""
        return isogloss.to_pandas(self)

    def on_channel(self, channel: int | None) -> Corpus:
        """The corpus with `channel` chosen wherever it does not name one itself."""
        if channel is None:
            return self
        if not any(u.path for u in self):
            raise OptionError("A channel was chosen, but the corpus has no audio.")
        utterances, set_aside = (
            [u._replace(channel=channel) if u.channel is None else u for u in rows]
            for rows in (self.utterances, self.set_aside)
        )
        return Corpus(utterances, set_aside, self.name, self.reading)

    def split(self, test: float = 0.2, seed: int = 0) -> tuple[Corpus, Corpus]:
        """Split by speaker into (train, test), with about the share `test` of each dialect's.

        Where there are no speaker ids it calls `infer_speakers`, which reads the audio.
        """
        if not 0 < test < 1:
            raise OptionError(f"test must be a share between 0 and 1, not {test}.")
        self.require_settled()
        # Through the package's own name, since that work belongs to packages above this one.
        rows = isogloss.infer_speakers(self) if speaker_basis(self) == "recordings" else self
        speakers = [speaker_of(u) for u in rows]
        held_out: set[str] = set()
        for dialect, own in _shuffled_speakers(speakers, [u.dialect for u in self], seed).items():
            if len(own) < 2:
                raise CorpusError(f"Cannot split by speaker: {dialect!r} has only one.")
            held_out.update(own[: min(len(own) - 1, max(1, round(test * len(own))))])
        aside = [u for u in self.set_aside if speaker_of(u) not in held_out]
        return (
            Corpus((u for u in rows if speaker_of(u) not in held_out), aside),
            Corpus(u for u in rows if speaker_of(u) in held_out),
        )


def deal_folds(
    speakers: Sequence[str], dialects: Sequence[str | None], count: int, seed: int
) -> list[int]:
    """A fold for each row. Speakers are dealt like cards, one dialect after another."""
    order = [s for own in _shuffled_speakers(speakers, dialects, seed).values() for s in own]
    fold = {speaker: position % count for position, speaker in enumerate(order)}
    return [fold[speaker] for speaker in speakers]


def given_folds(utterances: Sequence[Utterance]) -> list[int] | None:
    """The corpus's own folds, numbered from 0, once they are known to share no speaker."""
    names = sorted({u.fold for u in utterances if u.fold})
    if len(names) < 2:
        return None
    if missing := [u.id for u in utterances if not u.fold]:
        raise CorpusError(f"Some rows have no fold. Fill or remove that column:{listing(missing)}")
    folds = defaultdict(set)
    for utterance in utterances:
        # Whoever made the folds may know the speakers better than an inferred group does.
        folds[speaker_of(utterance._replace(group=None))].add(str(utterance.fold))
    if shared := [f"{s}: {', '.join(sorted(own))}" for s, own in folds.items() if len(own) > 1]:
        raise CorpusError(
            "The fold column puts some speakers in several folds, which would flatter every "
            f"figure. Correct it, or remove it to have folds dealt by speaker:{listing(shared)}"
        )
    return [names.index(str(u.fold)) for u in utterances]


def _shuffled_speakers(
    speakers: Sequence[str], dialects: Sequence[str | None], seed: int
) -> dict[str, list[str]]:
    """Each dialect's speakers, in an order that does not depend on that of the rows."""
    counts = Counter(zip(speakers, (dialect or "" for dialect in dialects), strict=True))
    # Someone recorded in two dialects goes with the one they speak most.
    main = dict(sorted(counts, key=lambda pair: (counts[pair], pair)))
    grouped: dict[str, list[str]] = {dialect: [] for dialect in sorted(set(main.values()))}
    for speaker in sorted(main):
        grouped[main[speaker]].append(speaker)
    shuffler = random.Random(seed)
    for own in grouped.values():
        shuffler.shuffle(own)
    return grouped


def _with_unique_ids(utterances: tuple[Utterance, ...]) -> tuple[Utterance, ...]:
    taken = {u.id for u in utterances}
    if len(taken) == len(utterances):
        return utterances
    seen: Counter[str] = Counter()
    unique = []
    for utterance in utterances:
        name = utterance.id
        seen[name] += 1
        if seen[name] > 1:
            while f"{name}#{seen[name]}" in taken:
                seen[name] += 1
            utterance = utterance._replace(id=f"{name}#{seen[name]}")
        unique.append(utterance)
    return tuple(unique)
