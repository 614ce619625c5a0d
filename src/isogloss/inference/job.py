"""One request to identify utterances: which channels and speakers, and how to decide."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, groupby

from isogloss.audio.windows import End, Step
from isogloss.core.errors import AudioError, OptionError
from isogloss.core.result import Result
from isogloss.core.utterance import THROUGHOUT, Channel, Spans, Utterance, Voices, check_channel
from isogloss.inference import sampling
from isogloss.inference.decision import Decision
from isogloss.inference.identifier import Identifier
from isogloss.inference.track import ScoredWindow, Track, Tracks
from isogloss.runtime.workers import Workers, shards_by_file
from isogloss.voices.reader import Reader

_FILES_PER_JOB, _MOST_FILES_PER_SHARD = 8, 8


@dataclass(frozen=True)
class Job:
    """Identifies utterances straight from their audio. Nothing is written to the feature cache."""

    identifier: Identifier
    decision: Decision
    channel: Channel = None
    timeline: bool = False
    turns: Mapping[str, Mapping[str, Spans]] = field(default_factory=dict)  # by id and speaker
    voices: Voices | None = None  # by default the main one, or with `turns` each
    pooled: bool = False  # whether the results are to be joined by speaker
    until_sure: bool = False  # whether a sample of a long recording may stand for it

    def __post_init__(self) -> None:
        check_channel(self.channel)
        self.decision.check(self.identifier.parameters)
        self.identifier.sources.refuse_audio_options(
            channel=self.channel is not None,
            timeline=self.timeline,
            turns=self.turns,
            voices=self.voices,
            until_sure=self.until_sure,
        )
        if self.until_sure and (self.timeline or self.turns or self._each or self.pooled):
            raise OptionError(
                "until_sure skips most of a recording. Timelines, turns, and results for each "
                "voice or speaker need all of it."
            )
        self.identifier.parameters.check_voices(self.voices, bool(self.turns))

    def run(self, utterances: list[Utterance], workers: Workers) -> Iterator[Result]:
        """Start the workers, and give the results of any number of files in their order."""
        count = len(utterances)
        with workers.started() as workers, workers.progress("Identifying", count) as advance:
            if count < _FILES_PER_JOB * workers.count and not workers.remote:
                # Too few to share out evenly: they are decoded here, and their windows shared out.
                results = self.results(utterances, workers, Reader())
            else:
                most = max(_MOST_FILES_PER_SHARD, self.identifier.sources.batch // 2)
                most *= 4 if workers.remote else 1
                size = max(1, min(most, count // (_FILES_PER_JOB * workers.count)))
                shards = shards_by_file(utterances, [u.path or u.id for u in utterances], size)
                results = chain.from_iterable(workers.map(self._results_of_shard, shards))
            last = None
            for result in results:
                advance(int(result.id != last))
                last = result.id
                yield result

    def results(
        self, utterances: Sequence[Utterance], workers: Workers, reader: Reader
    ) -> Iterator[Result]:
        """Decode on this thread, and score the windows on `workers`, which are started."""
        with reader:
            for side, tracks, end in self._tracks(utterances, workers, reader, self.timeline):
                yield from self.identifier.results(
                    side, tracks, end, self.decision, self.timeline, self._each, self.pooled
                )

    def single(
        self, utterance: Utterance, workers: Workers, reader: Reader, in_stretches: bool = False
    ) -> tuple[Result, Track]:
        """The only answer, and its voice's track. Raises AudioError for bad audio or a call."""
        if self._each:
            raise OptionError("A result lists its `voices`. For a row each, use isogloss.identify.")
        name, job = utterance.path or utterance.id, self
        with workers.started() as workers, reader:
            if self.identifier.sources.audio:
                utterance, *others = reader.sides(utterance, self.channel)
                if others or self.channel == "each":
                    raise AudioError(
                        f"{name} is a two-sided call, and each channel needs its own answer. "
                        'Choose one with channel=0 (--channel 0), blend them with channel="mix", '
                        "or use isogloss.identify."
                    )
                job = replace(self, channel="mix")
            in_stretches = self.timeline or in_stretches
            ((_, tracks, end),) = job._tracks([utterance], workers, reader, in_stretches)
        if end.error:
            raise AudioError(f"{name}: {end.error}")
        (result,) = self.identifier.results(utterance, tracks, end, self.decision, self.timeline)
        return result, tracks.by_voice(end)[0]

    @property
    def _each(self) -> bool:
        return self.voices == "each" or (self.voices is None and bool(self.turns))

    def _tracks(
        self, utterances: Sequence[Utterance], workers: Workers, reader: Reader, in_stretches: bool
    ) -> Iterator[tuple[Utterance, Tracks, End]]:
        """Each side's scores. Recordings that are heard whole share one stream of windows."""
        for is_long, run in groupby(utterances, lambda u: self._may_sample(u, reader)):
            if is_long:
                sides = (side for u in run for side in reader.sides(u, self.channel))
                for side in sides:
                    yield from self._sampled_tracks(side, workers, reader)
            else:
                yield from self._whole_tracks(run, workers, reader, in_stretches)

    def _may_sample(self, utterance: Utterance, reader: Reader) -> bool:
        if not self.until_sure or utterance.turns is not None or self.identifier.sources.streams:
            return False
        with suppress(AudioError):  # which reading it will meet again, and report
            is_long = any(sampling.samples_of(utterance.start, reader.end_of(utterance)))
            return is_long and not reader.runs_past_header(utterance)
        return False

    def _sampled_tracks(
        self, side: Utterance, workers: Workers, reader: Reader
    ) -> Iterator[tuple[Utterance, Tracks, End]]:
        """The first sample that settles the answer, or else all of the recording."""
        if found := self._settling_sample(side, workers, reader):
            windows, end = found
            tracks = self.identifier.new_tracks()
            for window in windows:
                tracks.add(window)
            yield side, tracks, end
        else:
            yield from replace(self, channel="mix")._whole_tracks([side], workers, reader, False)

    def _settling_sample(
        self, side: Utterance, workers: Workers, reader: Reader
    ) -> tuple[list[ScoredWindow], End] | None:
        parameters, last = self.identifier.parameters, reader.end_of(side)
        seconds, thinning = last - side.start, None
        note = "sure after {:.0f} s from across the recording".format

        def score(steps: Iterable[Step]) -> tuple[list[ScoredWindow], End]:
            scored = self.identifier.score_steps(((side, x) for x in steps), workers, False)
            *items, end = (item for _, item in scored)
            assert isinstance(end, End)
            return [item for item in items if not isinstance(item, End)], end

        for sample in sampling.samples_of(side.start, last):
            if thinning and sampling.costs_as_much_as_thinning(sample, seconds):
                break
            windows, end = score(reader.steps(self._blended(side), parameters.analysis, sample))
            # In a file that is damaged or cut short, the header's length cannot be trusted.
            if end.error or end.notes:
                return None
            if sampling.is_settled(windows, end, parameters, self.decision):
                return windows, end._replace(seconds=seconds, notes=(note(end.seconds),))
            thinning = sampling.thinning_for(seconds) if len(set(end.same_as)) > 1 else None
        if not thinning:
            return None
        # Where two people speak about as much, only the whole recording tells who speaks most.
        thinner = sampling.Thinner(thinning)
        windows, end = score(thinner.thin(reader.steps(side, parameters.analysis)))
        windows = thinner.weighted(windows)
        main = sampling.of_main_voice(windows, end)
        if not sampling.is_settled(main, end, parameters, self.decision):
            return None
        return windows, end._replace(notes=(*end.notes, note(seconds / thinning)))

    def _blended(self, utterance: Utterance) -> Utterance:
        """The utterance as one turn, if its voices are to be mixed."""
        if self.voices == "mix" and utterance.turns is None:
            return utterance._replace(turns=THROUGHOUT)
        return utterance

    def _whole_tracks(
        self, utterances: Iterable[Utterance], workers: Workers, reader: Reader, in_stretches: bool
    ) -> Iterator[tuple[Utterance, Tracks, End]]:
        steps = (pair for utterance in utterances for pair in self._steps(utterance, reader))
        tracks = self.identifier.new_tracks()
        for side, item in self.identifier.score_steps(steps, workers, in_stretches):
            if isinstance(item, End):
                yield side, tracks, item
                tracks = self.identifier.new_tracks()
            else:
                tracks.add(item)

    def _steps(
        self, utterance: Utterance, reader: Reader
    ) -> Iterator[tuple[Utterance, Step | None]]:
        sources, turns = self.identifier.sources, self.turns.get(utterance.id)
        if turns == {}:
            yield utterance, End(error="the file of turns has none for it")
        elif lacking := sources.lacking(utterance):
            yield utterance, End(error=lacking)
        elif not sources.audio:
            if sources.token_seconds(utterance):
                yield utterance, None
            yield utterance, End()
        elif turns:
            # Turns say who speaks when, and so take the place of sides.
            for side in reader.sides(utterance, "mix" if self.channel is None else self.channel):
                yield from ((side, step) for step in self._turn_steps(side, turns, reader))
        else:
            for side in reader.sides(self._blended(utterance), self.channel):
                yield from (
                    (side, x) for x in reader.steps(side, self.identifier.parameters.analysis)
                )

    def _turn_steps(
        self, utterance: Utterance, turns: Mapping[str, Spans], reader: Reader
    ) -> Iterator[Step]:
        """Each speaker's windows. They end apart if each gets a result, and else together."""
        ends = []
        for number, (speaker, spans) in enumerate(turns.items()):
            own = utterance._replace(turns=spans)
            for step in reader.steps(own, self.identifier.parameters.analysis):
                if not isinstance(step, End):
                    yield step._replace(voice=0 if self._each else number)
                elif self._each:
                    yield step._replace(speakers=(speaker,))
                else:
                    ends.append(step)
        if ends:
            yield End(
                sum(end.seconds or 0 for end in ends),
                tuple(dict.fromkeys(note for end in ends for note in end.notes)),
                next((end.error for end in ends if end.error), None),
                tuple(turns),
                non_speech_seconds=sum(end.non_speech_seconds for end in ends),
                overlap_seconds=sum(end.overlap_seconds for end in ends),
            )

    def _results_of_shard(self, shard: list[Utterance]) -> list[Result]:
        return list(self.results(shard, Workers(), Reader()))
