"""One answer for each speaker, from all their speech."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from isogloss.core.result import Result
from isogloss.core.utterance import Utterance, common_details
from isogloss.corpus.corpus import speaker_of
from isogloss.inference.accumulator import Accumulator
from isogloss.inference.decision import Decision
from isogloss.inference.identifier import Identifier
from isogloss.inference.track import Track


def by_speaker(
    results: Iterable[Result],
    utterances: Mapping[str, Utterance],
    identifier: Identifier,
    decision: Decision,
) -> Generator[Result]:
    """Each error as it comes, and then the speakers in order of appearance.

    The results must hold their accumulators. Without a speaker id, a speaker is one recording, or
    one side or voice of it.
    """
    groups: dict[object, list[Result]] = defaultdict(list)
    for result in results:
        if result.status == "error":
            yield result
            continue
        utterance = utterances[result.id]
        # A row's id is of one person, but its sides and voices may be anyone.
        part = result.speaker, result.channel if utterance.channel is None else None
        if utterance.speaker and part == (None, None):
            groups[speaker_of(utterance)].append(result)
        else:
            groups[utterance.path or utterance.id, result.speaker, result.channel].append(result)
    for key, own in groups.items():
        rows, first = list({x.id: utterances[x.id] for x in own}.values()), own[0]
        accumulator = Accumulator(identifier.parameters.gate)
        for result in own:
            if result.accumulator.seconds:
                accumulator.merge(result.accumulator)
        named = isinstance(key, str)
        name = (
            str(rows[0].speaker)
            if named
            else first.id
            if len(rows) == 1
            else Path(rows[0].path).stem
        )
        pooled = Result(
            name,
            first.path if len({x.path for x in own}) == 1 else None,
            "error",
            seconds=None if first.seconds is None else round(sum(x.seconds or 0 for x in own), 3),
            channel=None if named else first.channel,
            columns={k: v for k, v in common_details(rows).items() if k != "speaker"} or None,
            recordings=len(own),
        )
        pooled = identifier.decided(
            pooled, Track(accumulator, speaker=name if named else first.speaker), decision
        )
        if pooled.probabilities:
            (logs,) = identifier.parameters.log_likelihoods(accumulator.means()).tolist()
            pooled = replace(
                pooled, log_likelihoods=dict(zip(identifier.parameters.labels, logs, strict=True))
            )
        yield pooled
