"""What separates a model's dialects in a corpus: salient n-grams, and decisive mixtures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain, islice
from typing import NamedTuple, Unpack

import numpy as np

from isogloss.audio.windows import Analysis
from isogloss.clips.clip import Clip, Features
from isogloss.clips.clip_set import Skipped, open_clips
from isogloss.clips.speakers import with_groups, with_voiceprints
from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import CorpusError
from isogloss.core.keywords import VoiceKeywords
from isogloss.core.labels import label_key
from isogloss.core.utterance import SpeakerBasis, Utterance
from isogloss.corpus import CorpusLike, as_corpus
from isogloss.corpus.corpus import speaker_basis, speaker_of
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.explanation.examples import (
    Example,
    Spot,
    audio_example,
    spread_over,
    token_example,
    windows_of,
)
from isogloss.explanation.salience import String, salient_ngrams
from isogloss.frontends.base import Source
from isogloss.frontends.recogniser import runs
from isogloss.frontends.sources import Sources
from isogloss.inference.scorer import Part
from isogloss.model.model import Model
from isogloss.runtime.cache import Cache
from isogloss.runtime.run import Run
from isogloss.runtime.workers import Workers
from isogloss.stats.contrast import Contrast
from isogloss.stats.ngrams import token_keys
from isogloss.stats.squashing import salience
from isogloss.systems.base import Attributor
from isogloss.systems.tokens import MAX_UNITS, Tokeniser, single_rows, unit_keys, unit_names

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
    """What separates the dialects of a corpus, for `write_explanation`."""

    speakers: dict[str, int]  # of the dialects that the corpus has
    sections: list[Section]
    skipped: tuple[Skipped, ...]
    speakers_from: SpeakerBasis = "ids"


class _Speaker(NamedTuple):
    label: int
    clips: list[Clip]


class _Profile(NamedTuple):
    """What one part made of one speaker."""

    strings: list[String]
    # The rest is for a part with mixtures.
    shares: Array  # (labels or 1, mixtures) of the frames
    leads: Array  # (labels, mixtures): what each adds to a label's score, over the labels' mean
    spots: dict[int, tuple[float, Spot]]  # each one's best, for the speaker's own label


def explain(
    model: Model,
    corpus: CorpusLike,
    *,
    top: int = 10,
    clips: bool = True,
    **options: Unpack[VoiceKeywords],
) -> Explanation:
    """Find the n-grams and the sounds that set each dialect apart in a labelled corpus.

    Args:
        model: From `train` or `load_model`.
        corpus: Recordings of two of the model's dialects or more.
        top: The findings of each kind to keep for each dialect.
        clips: Keep the audio of their examples.

    Examples:
        >>> isogloss.write_explanation(isogloss.explain(model, "test.csv"), "explanation/")
    """
    if not any(part.system.explains for part in model.parts):
        raise CorpusError("This model has neither tokens nor mixtures. Explain single recordings.")
    columns = {label_key(label): k for k, label in enumerate(model.labels)}
    whose, run = split_voice_options(options)
    model.check_voices(whose.voices, bool(whose.turns))
    corpus = choose_voices(as_corpus(corpus), whose)
    wanted = [u for u in corpus if label_key(u.dialect or "") in columns]
    if len({u.dialect for u in wanted}) < 2:
        raise CorpusError(
            f"The corpus must have two of the model's dialects ({', '.join(model.labels)[:300]}) "
            "to compare them. To explain one of its recordings, pass --recording ID."
        )
    workers = Workers.of(**run)
    with open_clips(wanted, model.sources, workers) as opened:
        speakers = _by_speaker(opened.clips, columns)
        most = max(1, min(_CLIPS_PER_SPEAKER, _MOST_CLIPS // max(1, len(speakers))))
        sample = [clip for own in speakers for clip in own.clips[:most]][:_MOST_CLIPS]
        identifier = model.identifier(workers.device)
        sources = with_voiceprints(identifier.sources, opened)
        found = with_groups(replace(opened, clips=sample).extracted(sources, model.analysis))
        found.report()
        speakers, sections = _by_speaker(found.clips, columns), list[Section]()
        for part in _distinct_parts(identifier.parts):
            sections += _Study(model, part, speakers, top, clips, found.run).sections()
    counts = Counter(speaker.label for speaker in speakers)
    sizes = {model.labels[k]: counts[k] for k in sorted(counts)}
    return Explanation(sizes, sections, tuple(found.skipped), speaker_basis(found.utterances))


def _by_speaker(clips: Sequence[Clip], columns: dict[str, int]) -> list[_Speaker]:
    grouped = defaultdict(list)
    for clip in clips:
        label = columns[label_key(clip.utterance.dialect or "")]
        grouped[label, speaker_of(clip.utterance)].append(clip)
    return [_Speaker(label, own) for (label, _), own in grouped.items()]


def _distinct_parts(parts: Sequence[Part]) -> list[Part]:
    """One part for each way of cutting up the speech: a source's tokens, or a system's mixtures."""
    first: dict[object, Part] = {}
    for part in parts:
        if kind := part.system.explains:
            first.setdefault((part.source.identity, kind == "mixtures" and part.system.name), part)
    return list(first.values())


@dataclass(frozen=True)
class _Study:
    """Finds the sections that one part of a model has to show."""

    model: Model
    part: Part
    speakers: list[_Speaker]
    top: int
    clips: bool
    run: Run

    def sections(self) -> Iterator[Section]:
        part, labels = self.part, [speaker.label for speaker in self.speakers]
        shards = list(batched(self.speakers, 16))
        work = partial(_profiles, part, self.run.cache)
        profiles = list(chain(*self.run.workers.stage("Attributing scores", work, shards)))
        source = part.system.input_title(part.source)
        if part.system.explains == "mixtures":
            yield from self._mixtures(source, profiles)
            source = f"the mixtures of {source}"
        if any(profile.strings for profile in profiles):
            order = getattr(part.system.options, "order", _MIXTURE_ORDER)
            strings = [
                (label, profile.strings) for label, profile in zip(labels, profiles, strict=True)
            ]
            found = salient_ngrams(strings, len(self.model.labels), order, self.top)
            rows = [[(self._name(x.tokens, x.spots[0]), *x[1:]) for x in own] for own in found]
            yield Section("n-grams", source, "salience", self._findings(rows))

    def _mixtures(self, source: str, profiles: list[_Profile]) -> Iterator[Section]:
        size, width = profiles[0].leads.shape
        divergences = self.part.system.divergences(self.part.parameters)
        tables: dict[str, list[list[_Row]]] = defaultdict(list)
        for label in range(size):
            shares, leads = Contrast.zeros(size, width), Contrast.zeros(size, width)
            spots = defaultdict(list)
            for speaker, profile in zip(self.speakers, profiles, strict=True):
                share = profile.shares[label % len(profile.shares)]
                present = np.flatnonzero(share)
                shares.add(speaker.label, present, share[present])
                leads.add(speaker.label, present, profile.leads[label, present])
                for mixture, spot in profile.spots.items() if speaker.label == label else ():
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

    def _name(self, tokens: tuple[int, ...], spot: Spot) -> str:
        names = self.part.source.token_names(spot.utterance) or unit_names(MAX_UNITS)
        known = dict(zip(token_keys(" ".join(names)).tolist(), names, strict=True))
        return self.part.source.ngram_name([known[key] for key in tokens])

    def _findings(self, rows: Sequence[Sequence[_Row]]) -> dict[str, list[Finding]]:
        by_id = {clip.utterance.id: clip for speaker in self.speakers for clip in speaker.clips}
        spots = defaultdict(list)
        for spot in {spot for own in rows for row in own for spot in row[-1]}:
            spots[spot.utterance.id].append(spot)
        work = partial(_examples, self.part.source, self.model.analysis, self.run.cache, self.clips)
        items = [
            (by_id[name].features[self.part.source.identity], own) for name, own in spots.items()
        ]
        examples = dict(chain(*self.run.workers.stage("Cutting clips", work, items)))
        labels, present = self.model.labels, sorted({speaker.label for speaker in self.speakers})
        return {
            labels[k]: [
                Finding(
                    name,
                    merit,
                    {labels[j]: float(rates[j]) for j in present},
                    users,
                    [examples[s] for s in own],
                )
                for name, merit, rates, users, own in rows[k]
            ]
            for k in present
        }


def _profiles(part: Part, cache: Cache, speakers: list[_Speaker]) -> list[_Profile]:
    def windows(speaker: _Speaker) -> Iterator[tuple[Utterance, int, Arrays]]:
        for clip in speaker.clips:
            own = islice(clip.features[part.source.identity].read(cache), _WINDOWS_PER_CLIP)
            yield from ((clip.utterance, i, features) for i, features in enumerate(own))

    if part.system.explains == "mixtures":
        attribute = part.system.attributor(part.parameters)
        return [
            _mixture_profile(attribute, speaker.label, windows(speaker)) for speaker in speakers
        ]
    tokeniser = Tokeniser(part.parameters)
    strings = ([String(u, i, *tokeniser.located(x)) for u, i, x in windows(s)] for s in speakers)
    return [_Profile(own, np.empty(0), np.empty(0), {}) for own in strings]


def _mixture_profile(
    attribute: Attributor, label: int, windows: Iterator[tuple[Utterance, int, Arrays]]
) -> _Profile:
    strings, shares, leads = [], [], []
    spots: dict[int, tuple[float, Spot]] = {}
    for utterance, number, features in windows:
        parts, best, size = attribute(features, utterance.gender)
        assert best is not None
        lead = (parts - parts.mean(axis=1, keepdims=True)) * len(parts)
        counted = best[:, 0] >= 0
        best, lead = best[counted], lead[counted]
        shares.append([np.bincount(column, minlength=size) for column in best.T])
        leads.append(
            [np.bincount(best[:, k % best.shape[1]], x, size) for k, x in enumerate(lead.T)]
        )
        mixtures, rows = runs(best[:, label % best.shape[1]], single_rows(len(counted))[counted])
        merits = np.add.reduceat(lead[:, label], (np.cumsum(counted) - 1)[rows[:, 0]])
        for mixture, merit, span in zip(
            mixtures.tolist(), merits.tolist(), rows.tolist(), strict=True
        ):
            if mixture not in spots or merit > spots[mixture][0]:
                spots[mixture] = merit, Spot(utterance, number, *span)
        if best.shape[1] == 1:  # the dialects share their mixtures, which can then serve as tokens
            strings.append(String(utterance, number, unit_keys(size)[mixtures], rows))
    frames = np.sum(shares, axis=0)[0].sum()
    return _Profile(strings, np.sum(shares, axis=0) / frames, np.sum(leads, axis=0) / frames, spots)


def _examples(
    source: Source, analysis: Analysis, cache: Cache, clips: bool, item: tuple[Features, list[Spot]]
) -> list[tuple[Spot, Example]]:
    """The examples for some spots of one clip, whose features from `source` come with them."""
    (features, spots), sources = item, Sources.of([source])
    if sources.streams:
        return [(spot, token_example(spot, sources.streams[0], clips)) for spot in spots]
    windows = windows_of(
        spots[0].utterance, analysis, features.voices, 1 + max(spot.window for spot in spots)
    )
    hops = list(map(sources.front_ends[0].row_hops, windows, features.read(cache), strict=False))
    return [(x, audio_example(x, windows[x.window], hops[x.window], clips)) for x in spots]
