"""What separates a model's dialects in a corpus: words, sounds and n-grams."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from typing import Literal, NamedTuple, Unpack

import numpy as np

from isogloss.clips.clip import Clip
from isogloss.clips.clip_set import open_clips
from isogloss.clips.speakers import with_groups, with_voiceprints
from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError
from isogloss.core.keywords import ExplainKeywords
from isogloss.core.labels import label_key
from isogloss.core.utterance import Utterance
from isogloss.corpus import CorpusLike, as_corpus
from isogloss.corpus.corpus import speaker_basis, speaker_of
from isogloss.corpus.turns import choose_voices
from isogloss.explanation.examples import Example, Place, examples
from isogloss.explanation.findings import Explanation, Finding, Kind, Section
from isogloss.explanation.hearing import Hearing, split_options
from isogloss.explanation.illustration import Spot, illustrate
from isogloss.explanation.ipa import to_ipa
from isogloss.explanation.listener import Speaker, has_shared_mixtures
from isogloss.explanation.markers import Marker, Study
from isogloss.explanation.naming import Cover
from isogloss.explanation.tiers import PHONES, WORDS, TierKey
from isogloss.frontends.token_stream import TokenStream
from isogloss.inference.scorer import Part
from isogloss.model.model import Model
from isogloss.runtime.account import read_secret
from isogloss.runtime.run import Run
from isogloss.stats.squashing import salience

_CLIPS_PER_SPEAKER, _MOST_CLIPS = 20, 10_000
# With audio, in all; but each dialect keeps 20 speakers, and each speaker half a minute.
_MOST_SPEAKERS, _MOST_SECONDS = 600, 4 * 3600
_LEAST_SPEAKERS, _LEAST_SECONDS, _SECONDS_PER_SPEAKER = 20, 30, 300


def explain(
    model: Model,
    corpus: CorpusLike,
    *,
    top: int = 10,
    clips: bool = True,
    **options: Unpack[ExplainKeywords],
) -> Explanation:
    """Find the words and the sounds that set each dialect apart in a labelled corpus.

    Args:
        model: From `train` or `load_model`.
        corpus: Recordings of two of the model's dialects or more.
        top: The findings of each kind to keep for each dialect.
        clips: Keep the audio of their examples.

    Examples:
        >>> isogloss.write_explanation(isogloss.explain(model, "test.csv"), "explanation/")
    """
    columns = {label_key(label): k for k, label in enumerate(model.labels)}
    whose, settings, workers = split_options(options)
    model.check_voices(whose.voices, bool(whose.turns))
    corpus = choose_voices(as_corpus(corpus), whose)
    wanted = [u for u in corpus if label_key(u.dialect or "") in columns]
    _require_two({u.dialect for u in wanted}, model)
    with open_clips(wanted, model.sources, workers) as opened:
        hearing = Hearing(model.identifier(workers.device), settings)
        sample = list(chain.from_iterable(_by_speaker(opened.clips, model)))[:_MOST_CLIPS]
        sources = with_voiceprints(hearing.sources, opened)
        found = with_groups(replace(opened, clips=sample).extracted(sources, model.analysis))
        found.report()
        speakers = _by_speaker(found.clips, model, sampled=True)
        own = [columns[label_key(each[0].utterance.dialect or "")] for each in speakers]
        present, truth = np.unique(own, return_inverse=True)
        _require_two(set(own), model)
        seconds = float(
            np.clip(_MOST_SECONDS / len(speakers), _LEAST_SECONDS, _SECONDS_PER_SPEAKER)
        )
        heard = hearing.hear(speakers, seconds, found.run)
        if model.sources.audio and PHONES not in hearing.origins:
            hearing.notes.append(
                "For sounds in IPA, put an aligner's TextGrids beside the recordings, or name a "
                "recogniser with --phones."
            )
        labels, unheard = [model.labels[k] for k in present], _are_unheard(found.clips, model)
        sections = _Sections(
            hearing, heard, truth, labels, present, unheard, top, clips, found.run
        ).make()
    sizes = np.bincount(truth)
    # (speakers, 2): what speech and pauses gave to each one's own dialect
    evidence = np.array([speaker.evidence[:, k] for speaker, k in zip(heard, own, strict=True)])
    speech, pauses = ((1 / sizes[truth]) @ evidence).clip(0).tolist()
    return Explanation(
        dict(zip(labels, sizes.tolist(), strict=True)),
        sections,
        tuple(found.skipped),
        speaker_basis(found.utterances),
        pauses / (speech + pauses + 1e-12),
        model.record.channel,
        unheard,
        tuple(hearing.notes),
    )


def _require_two(dialects: set[str | None] | set[int], model: Model) -> None:
    if len(dialects) < 2:
        raise CorpusError(
            f"The corpus must have two of the model's dialects ({', '.join(model.labels)[:300]}) "
            "to compare them. To explain one of its recordings, pass --recording ID."
        )


def _are_unheard(clips: Sequence[Clip], model: Model) -> bool:
    """Whether it is certain that the model was trained on none of these speakers."""
    try:
        return not model.provenance.refuse_overlap(clips, False, read_secret())
    except CorpusError:
        return False


def _by_speaker(clips: Sequence[Clip], model: Model, sampled: bool = False) -> list[list[Clip]]:
    """A bounded sample of each speaker's clips. The dialects take turns."""
    grouped: dict[str, dict[str, list[Clip]]] = defaultdict(lambda: defaultdict(list))
    for clip in clips:
        grouped[label_key(clip.utterance.dialect or "")][speaker_of(clip.utterance)].append(clip)
    dialects = [list(own.values()) for own in grouped.values()]
    # Until voices are grouped, recordings without an id only seem to be so many speakers.
    if model.sources.audio and (sampled or all(clip.utterance.speaker for clip in clips)):
        most = max(_LEAST_SPEAKERS, _MOST_SPEAKERS // max(1, len(dialects)))
        dialects = [own[:most] for own in dialects]
    speakers = [own for own in chain.from_iterable(zip_longest(*dialects)) if own]
    most = max(1, min(_CLIPS_PER_SPEAKER, _MOST_CLIPS // max(1, len(speakers))))
    return speakers if sampled else [own[:most] for own in speakers]


class _Question(NamedTuple):
    """What one section asks of one tier."""

    kind: Kind
    source: str
    merit: Literal["said", "used", "divergence"]
    key: TierKey
    order: int = 1
    part: Part | None = None


@dataclass(frozen=True)
class _Sections:
    hearing: Hearing
    speakers: list[Speaker]
    truth: Array  # (speakers,) positions in `labels`
    labels: list[str]
    columns: Array  # (labels,) their positions among the model's
    unheard: bool
    top: int
    clips: bool
    run: Run

    def make(self) -> list[Section]:
        questions = list(self._questions())
        if not questions:
            raise CorpusError(
                " ".join(["This model has neither tokens nor mixtures.", *self.hearing.notes])
            )
        with self.run.workers.progress("Testing against shuffled labels", None):
            answers = [list(self._markers(question, len(questions))) for question in questions]
        spots = [
            [
                illustrate(x, key, self.speakers, self.truth, self._quotes(question))
                for key, x in own
            ]
            for question, own in zip(questions, answers, strict=True)
        ]
        cut = self._cut([spot for own in spots for pair in own for spot in chain(*pair)])
        return [self._section(*each, cut) for each in zip(questions, answers, spots, strict=True)]

    def _questions(self) -> Iterator[_Question]:
        origins, parts = self.hearing.origins, self.hearing.identifier.parts[:-1]
        kinds: tuple[tuple[Kind, str], ...] = (("words", WORDS), ("sounds", PHONES))
        for kind, key in kinds:
            if key in origins:
                if any(speaker.sounds.get(key) for speaker in self.speakers):
                    yield _Question(kind, origins[key], "said", key)
                yield _Question(kind, origins[key], "used", key)
        seen = set()
        for number, part in enumerate(parts):
            explains, source = part.system.explains, part.system.input_title(part.source)
            way = part.source.identity, explains == "mixtures" and part.system.name
            if explains and way not in seen:
                seen.add(way)
                if explains == "tokens":
                    order = part.system.options.values()["order"]
                    yield _Question("n-grams", source, "used", (number, 0), order, part)
                elif has_shared_mixtures(part):
                    yield _Question("mixtures", source, "said", (number, 0))
                    yield _Question("mixtures", source, "used", (number, 0))
                else:
                    yield _Question("mixtures", source, "divergence", (number, 0), part=part)

    def _markers(self, question: _Question, among: int) -> Iterator[tuple[TierKey, Marker]]:
        key, part = question.key, question.part
        if question.merit != "divergence":
            study = Study(
                self.speakers, self.truth, key, question.order, question.kind == "mixtures"
            )
            if question.merit == "said":
                found = study.said_differently(among, self.top, self.columns, self.unheard)
            else:
                found = study.used_more(among, self.top)
            yield from ((key, marker) for marker in found)
            return
        assert part and not isinstance(key, str)
        divergences = part.system.divergences(part.parameters)
        assert divergences is not None
        for label, column in enumerate(self.columns.tolist()):
            # A mixture fitted to one voice, or one microphone, is far from the others' too.
            study = Study(self.speakers, self.truth, (key[0], column), by_time=True)
            own = [
                x._replace(merit=float(divergences[column, int(x.tokens[0][1:])]))
                for x in study.used_more(among * len(self.labels), divergences.shape[1])
                if x.label == label
            ]
            best = sorted(own, key=lambda marker: -marker.merit)[: self.top]
            yield from (((key[0], column), marker) for marker in best)

    @staticmethod
    def _quotes(question: _Question) -> bool:
        given = question.part and isinstance(question.part.source, TokenStream)
        return question.key == WORDS or bool(given)

    def _cut(self, spots: list[Spot]) -> dict[tuple[str, Place], Example]:
        places: dict[str, tuple[Utterance, dict[Place, None]]] = {}
        for utterance, place in spots:
            places.setdefault(utterance.id, (utterance, {}))[1][place] = None
        items = [(utterance, list(own)) for utterance, own in places.values()]
        cut = self.run.workers.stage("Cutting clips", partial(_examples, self.clips), items)
        return {(x.id, Place(x.start, x.end, x.context)): x for x in chain.from_iterable(cut)}

    def _section(
        self,
        question: _Question,
        markers: list[tuple[TierKey, Marker]],
        spots: list[tuple[list[Spot], list[Spot]]],
        cut: dict[tuple[str, Place], Example],
    ) -> Section:
        findings: dict[str, list[Finding]] = {label: [] for label in self.labels}
        names = {key: _Names(self.speakers, key, question) for key in {key for key, _ in markers}}
        for (key, marker), sides in zip(markers, spots, strict=True):
            own, others = ([cut[u.id, place] for u, place in side] for side in sides)
            findings[self.labels[marker.label]].append(
                Finding(
                    names[key].name(marker.tokens),
                    names[key].title(marker.tokens),
                    marker.merit,
                    marker.false_rate,
                    dict(zip(self.labels, marker.rates.tolist(), strict=True)),
                    float(salience(marker.rates)),
                    dict(zip(self.labels, map(tuple, marker.showing.tolist()), strict=True)),
                    int(marker.showing[marker.label, 0]),
                    self.labels[marker.rival],
                    names[key].words(marker.tokens),
                    own,
                    others,
                )
            )
        return Section(question.kind, question.source, question.merit, findings)


class _Names:
    """What to call the tokens of one tier."""

    def __init__(self, speakers: list[Speaker], key: TierKey, question: _Question) -> None:
        recordings = [heard for speaker in speakers for heard in speaker.recordings]
        self._question = question
        self._cover = Cover(recordings if key != WORDS else [], key)
        source = question.part and question.part.source
        self._spelt = isinstance(source, TokenStream) and source.options.chars
        phones = key if question.kind == "n-grams" else PHONES
        tiers = (x.tiers[phones] for x in recordings if phones in x.tiers and not self._spelt)
        self._ipa = to_ipa({name for tier in tiers for name in tier.tokens})

    def name(self, tokens: tuple[str, ...]) -> str:
        return ("" if self._spelt else " ").join(tokens)

    def title(self, tokens: tuple[str, ...]) -> str:
        if self._question.kind == "words":
            return self.name(tokens)
        if self._question.kind != "mixtures":
            return self.name(tuple(self._ipa.get(x, x) for x in tokens))
        if phones := self._cover.phones(tokens[0]):
            return " or ".join(dict.fromkeys(self._ipa[x] for x in phones))
        letters = self._cover.letters(tokens[0])
        return f"‹{letters}›" if letters else f"sound {tokens[0][1:]}"

    def words(self, tokens: tuple[str, ...]) -> list[str]:
        return self._cover.words(tokens[0]) if len(tokens) == 1 else []


def _examples(clips: bool, item: tuple[Utterance, list[Place]]) -> list[Example]:
    return examples(*item, clips)
