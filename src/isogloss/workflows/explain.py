"""What separates a model's dialects in a corpus: salient n-grams, and decisive mixtures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from isogloss.audio.windows import Analysis
from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import CorpusError
from isogloss.core.labels import label_key
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import speaker_of
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.batches import batches
from isogloss.frontends.extraction import Entry, Extracted
from isogloss.frontends.given import Given
from isogloss.frontends.recogniser import Recogniser, runs
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.stats.contrast import Contrast
from isogloss.stats.ngrams import token_keys
from isogloss.stats.squashing import salience
from isogloss.systems.base import Attributor
from isogloss.systems.spec import Spec
from isogloss.systems.tokens import Tokeniser, TokenSystem, single_rows, unit_keys, unit_names
from isogloss.workflows import excerpts
from isogloss.workflows.arguments import CorpusLike, as_corpus, running
from isogloss.workflows.excerpts import Example, Spot, spread_over
from isogloss.workflows.material import Skipped, report, usable_clips
from isogloss.workflows.model import Model
from isogloss.workflows.parts import Part
from isogloss.workflows.salient import String, salient_ngrams
from isogloss.workflows.testset import extract_recordings

_CLIPS_PER_SPEAKER, _MOST_CLIPS, _WINDOWS_PER_CLIP = 20, 10_000, 30
_MIXTURE_ORDER = 2
_Row = tuple[str, float, Array, int, list[Spot]]  # a finding whose examples are yet to be cut


@dataclass(frozen=True)
class Finding:
    name: str  # an n-gram's tokens, or a mixture's number
    merit: float  # what the section is ranked by
    rates: dict[str, float]  # by dialect: a share of the n-grams of its order, or of the frames
    users: int  # the dialect's speakers who have it
    examples: list[Example]


@dataclass(frozen=True)
class Section:
    kind: str  # "n-grams" or "mixtures"
    source: str
    merit: str  # "salience", "lead" or "divergence"
    findings: dict[str, list[Finding]]  # by dialect, best first


@dataclass(frozen=True)
class Explanation:
    speakers: dict[str, int]  # of the dialects that the corpus has
    sections: list[Section]
    skipped: tuple[Skipped, ...]


class _Speaker(NamedTuple):
    label: int
    clips: list[tuple[Utterance, Entry]]


class _Voice(NamedTuple):
    """What one part made of one speaker."""

    strings: list[String]
    # The rest is for a part with mixtures.
    shares: Array  # (labels or 1, mixtures) of the frames
    leads: Array  # (labels, mixtures): what each adds to a label's score, over the labels' mean
    spots: dict[int, tuple[float, Spot]]  # each one's best, for the speaker's own label


def explain(
    model: Model, corpus: CorpusLike, *, top: int = 10, clips: bool = True, **run: Any
) -> Explanation:
    """The `top` findings for each dialect, with examples, which hold audio if `clips`."""
    columns = {label_key(label): k for k, label in enumerate(model.labels)}
    corpus = as_corpus(corpus)
    wanted = [u for u in corpus if label_key(u.dialect or "") in columns]
    if len({u.dialect for u in wanted}) < 2:
        raise CorpusError(
            f"The corpus must have two of the model's dialects ({', '.join(model.labels)[:300]}) "
            "to compare them. To explain one of its recordings, pass --recording ID."
        )
    with running(Workers.of(**run), len(wanted), model.front_ends) as (cache, workers):
        opened, skipped = usable_clips(wanted, workers, model.needs)
        grouped = defaultdict(list)
        for clip in opened:  # in the order of their checksums, so the first are a fair sample
            grouped[clip.utterance.dialect, speaker_of(clip.utterance)].append(clip)
        most = max(1, min(_CLIPS_PER_SPEAKER, _MOST_CLIPS // max(1, len(grouped))))
        sample = [clip for own in grouped.values() for clip in own[:most]][:_MOST_CLIPS]
        listener = model.listener(workers.device)
        found, lost = extract_recordings(
            sample, listener.front_ends, model.analysis, cache, workers
        )
        report(found, skipped + lost, len(wanted))
        voices: dict[tuple[int, str], list[Extracted]] = defaultdict(list)
        for recording in found:
            utterance = recording.clip.utterance
            voices[columns[label_key(utterance.dialect or "")], speaker_of(utterance)].append(
                recording
            )
        counts = np.bincount([label for label, _ in voices], minlength=len(model.labels))
        sections: list[Section] = []
        for part in _telling(listener.parts[:-1]):
            identity = part.front_end.identity
            speakers = [
                _Speaker(label, [(r.clip.utterance, r.entries[identity]) for r in own])
                for (label, _), own in voices.items()
            ]
            sections += _Study(model, part, speakers, top, clips, cache, workers).sections()
    if not sections:
        raise CorpusError("This model has neither tokens nor mixtures. Explain single recordings.")
    sizes = {label: int(count) for label, count in zip(model.labels, counts, strict=True) if count}
    return Explanation(sizes, sections, tuple(skipped + lost))


def _telling(parts: Sequence[Part]) -> list[Part]:
    """One part for each way of cutting up the speech."""
    first: dict[tuple[object, ...], Part] = {}
    for part in parts:
        if part.system.name != "pooled":
            kind = "tokens" if isinstance(part.system, TokenSystem) else part.system.name
            first.setdefault((part.front_end.identity, kind), part)
    return list(first.values())


@dataclass(frozen=True)
class _Study:
    model: Model
    part: Part
    speakers: list[_Speaker]
    top: int
    clips: bool
    cache: Cache
    workers: Workers

    def sections(self) -> Iterator[Section]:
        part, labels = self.part, [speaker.label for speaker in self.speakers]
        shards = list(batches(self.speakers, 16))
        voices = list(
            chain(*self.workers.stage("Listening", partial(_listen, part, self.cache), shards))
        )
        source = Spec.of(part.system, part.front_end).source
        if not isinstance(part.system, TokenSystem):
            yield from self._mixtures(source, voices)
            source = f"the mixtures of {source}"
        if any(voice.strings for voice in voices):
            order = getattr(part.system.options, "order", _MIXTURE_ORDER)
            strings = [(label, voice.strings) for label, voice in zip(labels, voices, strict=True)]
            found = salient_ngrams(strings, len(self.model.labels), order, self.top)
            rows = [[(self._namer(x.tokens, x.spots[0]), *x[1:]) for x in own] for own in found]
            yield Section("n-grams", source, "salience", self._findings(rows))

    def _mixtures(self, source: str, voices: list[_Voice]) -> Iterator[Section]:
        size, width = voices[0].leads.shape
        divergences = self.part.system.divergences(self.part.parameters)
        tables: dict[str, list[list[_Row]]] = defaultdict(list)
        for label in range(size):
            shares, leads = Contrast.zeros(size, width), Contrast.zeros(size, width)
            spots = defaultdict(list)
            for speaker, voice in zip(self.speakers, voices, strict=True):
                share = voice.shares[label % len(voice.shares)]
                present = np.flatnonzero(share)
                shares.add(speaker.label, present, share[present])
                leads.add(speaker.label, present, voice.leads[label, present])
                for mixture, spot in voice.spots.items() if speaker.label == label else ():
                    spots[mixture].append(spot)
            (lead, decisive), (_, frequent) = leads.lead(label), shares.lead(label)
            rates, users = shares.means, shares.users[label].astype(int).tolist()
            if divergences is None:
                # A supervector sees how a sound is said, and hardly how often.
                merit = salience(rates[shares.speakers > 0])
                rankings = {"lead": (lead, decisive), "salience": (merit, frequent)}
            else:
                # A mixture fitted to one voice, or one microphone, is far from the others' too.
                rankings = {"divergence": (divergences[label], decisive & frequent)}
            for name, (merit, firm) in rankings.items():
                best = [m for m in np.argsort(-merit, kind="stable") if firm[m] and spots[m]]
                tables[name].append(
                    [
                        (f"u{m}", float(merit[m]), rates[:, m], users[m], spread_over(spots[m]))
                        for m in best[: self.top]
                    ]
                )
        for name, rows in tables.items():
            yield Section("mixtures", source, name, self._findings(rows))

    def _namer(self, tokens: tuple[int, ...], spot: Spot) -> str:
        front_end = self.part.front_end
        if isinstance(front_end, Given):
            names: Sequence[str] = front_end.text(spot.utterance).split()[spot.first : spot.after]
        else:
            names = front_end.units if isinstance(front_end, Recogniser) else unit_names(4096)
        known = dict(zip(token_keys(" ".join(names)).tolist(), names, strict=True))
        found = [known[key] for key in tokens]
        return "".join(found) if getattr(front_end.options, "chars", False) else " ".join(found)

    def _findings(self, rows: Sequence[Sequence[_Row]]) -> dict[str, list[Finding]]:
        entries = {u.id: entry for speaker in self.speakers for u, entry in speaker.clips}
        spots = defaultdict(list)
        for spot in {spot for own in rows for row in own for spot in row[-1]}:
            spots[spot.utterance.id].append(spot)
        work = partial(_examples, self.part.front_end, self.model.analysis, self.cache, self.clips)
        items = [(entries[name], own) for name, own in spots.items()]
        examples = dict(chain(*self.workers.stage("Cutting clips", work, items)))
        labels, heard = self.model.labels, sorted({speaker.label for speaker in self.speakers})
        return {
            labels[k]: [
                Finding(
                    name,
                    merit,
                    {labels[j]: float(rates[j]) for j in heard},
                    users,
                    [examples[s] for s in own],
                )
                for name, merit, rates, users, own in rows[k]
            ]
            for k in heard
        }


def _listen(part: Part, cache: Cache, speakers: list[_Speaker]) -> list[_Voice]:
    def windows(speaker: _Speaker) -> Iterator[tuple[Utterance, int, Arrays]]:
        for utterance, entry in speaker.clips:
            yield from (
                (utterance, i, x)
                for i, x in zip(range(_WINDOWS_PER_CLIP), entry.read(cache), strict=False)
            )

    if not isinstance(part.system, TokenSystem):
        attribute = part.system.attributor(part.parameters)
        return [_mixture_voice(attribute, speaker.label, windows(speaker)) for speaker in speakers]
    tokeniser = Tokeniser(part.parameters)
    return [
        _Voice(
            [String(u, i, *tokeniser.located(x)) for u, i, x in windows(s)],
            np.empty(0),
            np.empty(0),
            {},
        )
        for s in speakers
    ]


def _mixture_voice(
    attribute: Attributor, label: int, windows: Iterator[tuple[Utterance, int, Arrays]]
) -> _Voice:
    strings, shares, leads = [], [], []
    spots: dict[int, tuple[float, Spot]] = {}
    for utterance, number, features in windows:
        parts, best, size = attribute(features, utterance.gender)
        assert best is not None
        lead = (parts - parts.mean(axis=1, keepdims=True)) * len(parts)
        shares.append([np.bincount(column, minlength=size) for column in best.T])
        leads.append(
            [np.bincount(best[:, k % best.shape[1]], x, size) for k, x in enumerate(lead.T)]
        )
        mixtures, rows = runs(best[:, label % best.shape[1]], single_rows(len(best)))
        merits = np.add.reduceat(lead[:, label], rows[:, 0])
        for mixture, merit, span in zip(
            mixtures.tolist(), merits.tolist(), rows.tolist(), strict=True
        ):
            if mixture not in spots or merit > spots[mixture][0]:
                spots[mixture] = merit, Spot(utterance, number, *span)
        if best.shape[1] == 1:  # the dialects share their mixtures, which can then serve as tokens
            strings.append(String(utterance, number, unit_keys(size)[mixtures], rows))
    frames = np.sum(shares, axis=0)[0].sum()
    return _Voice(strings, np.sum(shares, axis=0) / frames, np.sum(leads, axis=0) / frames, spots)


def _examples(
    front_end: FrontEnd,
    analysis: Analysis,
    cache: Cache,
    clips: bool,
    item: tuple[Entry, list[Spot]],
) -> list[tuple[Spot, Example]]:
    entry, spots = item
    if isinstance(front_end, Given):
        return [(spot, excerpts.given_example(spot, front_end, clips)) for spot in spots]
    windows = excerpts.windows_of(spots[0].utterance, analysis, 1 + max(s.window for s in spots))
    hops = [
        excerpts.row_hops(front_end, w, x) for w, x in zip(windows, entry.read(cache), strict=False)
    ]
    return [(s, excerpts.heard_example(s, windows[s.window], hops[s.window], clips)) for s in spots]
