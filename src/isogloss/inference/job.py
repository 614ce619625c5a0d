"""One request to identify utterances: which channels and speakers, and how to decide."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from isogloss.audio.steps import End, Reader, Step
from isogloss.core.errors import AudioError
from isogloss.core.result import Result
from isogloss.core.utterance import Channel, Utterance, check_channel
from isogloss.corpus.rttm import Spans
from isogloss.inference.decision import Decision
from isogloss.inference.identifier import Identifier, Track
from isogloss.runtime.workers import Workers, shards_by_file

_FILES_PER_JOB, _MOST_FILES_PER_SHARD = 8, 8


@dataclass(frozen=True)
class Job:
    """Identifies utterances straight from their audio. Nothing is written to the feature cache."""

    identifier: Identifier
    decision: Decision
    channel: Channel = None
    timeline: bool = False
    turns: Mapping[str, Mapping[str, Spans]] = field(default_factory=dict)  # by id and speaker

    def __post_init__(self) -> None:
        check_channel(self.channel)
        self.identifier.sources.refuse_audio_options(
            channel=self.channel is not None, timeline=self.timeline, turns=self.turns
        )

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
            for side, track, end in self._tracks(utterances, workers, reader, self.timeline):
                yield self.identifier.result(side, track, end, self.decision, self.timeline)

    def single(
        self, utterance: Utterance, workers: Workers, reader: Reader, in_stretches: bool = False
    ) -> tuple[Result, Track]:
        """The only answer for an utterance. Raises AudioError for bad audio, or for several."""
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
            tracks = job._tracks([utterance], workers, reader, self.timeline or in_stretches)
            ((_, track, end),) = tracks
        if end.error:
            raise AudioError(f"{name}: {end.error}")
        return self.identifier.result(utterance, track, end, self.decision, self.timeline), track

    def _tracks(
        self, utterances: Sequence[Utterance], workers: Workers, reader: Reader, in_stretches: bool
    ) -> Iterator[tuple[Utterance, Track, End]]:
        steps = (pair for utterance in utterances for pair in self._steps(utterance, reader))
        track = self.identifier.new_track()
        for side, item in self.identifier.score_steps(steps, workers, in_stretches):
            if isinstance(item, End):
                yield side, track, item
                track = self.identifier.new_track()
            else:
                track.add(*item)

    def _steps(
        self, utterance: Utterance, reader: Reader
    ) -> Iterator[tuple[Utterance, Step | None]]:
        sources, turns = self.identifier.sources, self.turns.get(utterance.id)
        if turns == {}:
            yield utterance, End(error="the RTTM has no turns for it")
        elif lacking := sources.lacking(utterance):
            yield utterance, End(error=lacking)
        elif not sources.audio:
            if sources.token_seconds(utterance):
                yield utterance, None
            yield utterance, End()
        else:
            # Turns say who speaks when, and so take the place of sides.
            channel = "mix" if turns and self.channel is None else self.channel
            for side in reader.sides(utterance, channel):
                for speaker, spans in turns.items() if turns else [(None, None)]:
                    for step in reader.steps(side, self.identifier.parameters.analysis, spans):
                        yield (
                            side,
                            step._replace(speaker=speaker) if isinstance(step, End) else step,
                        )

    def _results_of_shard(self, shard: list[Utterance]) -> list[Result]:
        return list(self.results(shard, Workers(), Reader()))
