"""Stand-ins for the speaker ids that a corpus lacks."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, chain
from typing import Unpack

import numpy as np

from isogloss.audio.survey import NARROW_RATE
from isogloss.audio.windows import Analysis
from isogloss.clips.clip import Clip
from isogloss.clips.clip_set import ClipSet
from isogloss.core.errors import CorpusError
from isogloss.core.keywords import RunKeywords
from isogloss.core.utterance import Utterance
from isogloss.corpus import Corpus, CorpusLike, as_corpus
from isogloss.corpus.corpus import speaker_of
from isogloss.corpus.programmes import with_programmes
from isogloss.frontends.sources import Sources
from isogloss.runtime.cache import Cache
from isogloss.runtime.run import Run, start_run
from isogloss.runtime.workers import Workers
from isogloss.voices.grouping import group_voices
from isogloss.voices.voiceprints import Voiceprint, Voiceprinter

log = logging.getLogger("isogloss")

VOICEPRINTS = Sources((Voiceprinter(),))
(_IDENTITY,) = VOICEPRINTS.distinct_front_ends
_SHARD = 256  # clips


def infer_speakers(corpus: CorpusLike, **run: Unpack[RunKeywords]) -> Corpus:
    """Give each utterance that has no speaker id the `group` that training would infer for it.

    Recordings are grouped by voice, and lines of tokens by the programme in their ids.

    Examples:
        >>> len({utterance.group for utterance in isogloss.infer_speakers("dialects/")})
        17
    """
    utterances = with_programmes(list(as_corpus(corpus)))
    if nameless := [u for u in utterances if _is_nameless(u)]:
        with start_run(Workers.of(**run), len(nameless), VOICEPRINTS.files_per_process) as started:
            try:
                clips = ClipSet.open(nameless, VOICEPRINTS, started, need_labels=False)
                clips = clips.extracted(VOICEPRINTS, Analysis(NARROW_RATE))
            except CorpusError as error:
                log.warning(f"Voices cannot be told, so each recording counts as one. {error}")
            else:
                groups = {u.path: u.group for u in with_groups(clips, 2).utterances}
                utterances = [
                    u._replace(group=groups.get(u.path)) if _is_nameless(u) else u
                    for u in utterances
                ]
    return Corpus(utterances)


def with_voiceprints(sources: Sources, clips: ClipSet) -> Sources:
    """The sources to extract with, so that the same reading serves `with_groups`."""
    if not sources.audio or not any(map(_is_nameless, clips.utterances)):
        return sources
    return replace(sources, front_ends=sources.front_ends + VOICEPRINTS.front_ends)


def with_groups(clips: ClipSet, least: int = 1) -> ClipSet:
    """The set, with a `group` where there is no speaker id. A file's spans stay together.

    A dialect that seems to have fewer than `least` voices is left as it was.
    """
    utterances, files = with_programmes(clips.utterances), defaultdict(list)
    for i, clip in enumerate(clips.clips):
        if _is_nameless(clip.utterance) and _IDENTITY in clip.features and clip.speech_seconds:
            files[clip.digest].append(i)
    if files:
        prints = voiceprints([clips.clips[i] for own in files.values() for i in own], clips.run)
        mains = iter(voices[0] for voices in prints)
        pooled = [Voiceprint.pooled(next(mains) for _ in own) for own in files.values()]
        dialects = np.array([utterances[own[0]].dialect or "" for own in files.values()])
        names: dict[int, str] = {}
        for (digest, own), group in zip(files.items(), group_voices(pooled, dialects), strict=True):
            for i in own:
                name = names.setdefault(group, f"voice {digest[:10]}")
                utterances[i] = utterances[i]._replace(group=name)
    utterances = _unless_too_few(utterances, clips.utterances, least)
    grouped = [replace(x, utterance=u) for x, u in zip(clips.clips, utterances, strict=True)]
    return replace(clips, clips=grouped)


def voiceprints(clips: Sequence[Clip], run: Run) -> list[list[Voiceprint]]:
    """Each clip's voices, the main one first. They must have been extracted with `VOICEPRINTS`."""
    shards = run.workers.map(partial(_voiceprints, run.cache), batched(clips, _SHARD))
    return list(chain.from_iterable(shards))


def _voiceprints(cache: Cache, clips: list[Clip]) -> list[list[Voiceprint]]:
    found = []
    for clip in clips:
        windows = defaultdict(list)
        for voice, features in clip.features[_IDENTITY].read_all(cache):
            windows[voice].append(features)
        found.append([Voiceprint.of_windows(windows[x]) for x in sorted(windows) if x >= 0])
    return found


def _is_nameless(utterance: Utterance) -> bool:
    return bool(utterance.path) and not (utterance.speaker or utterance.group)


def _unless_too_few(
    grouped: list[Utterance], before: list[Utterance], least: int
) -> list[Utterance]:
    speakers = defaultdict(set)
    for utterance in grouped:
        speakers[utterance.dialect].add(speaker_of(utterance))
    changed = {new.dialect for new, old in zip(grouped, before, strict=True) if new != old}
    few = {dialect for dialect in changed if dialect and len(speakers[dialect]) < least}
    if few:
        log.warning(
            f"There seem to be fewer than {least} voices in {', '.join(sorted(few))}: too few to "
            "hold any out. Each recording counts as a speaker, which flatters the figures."
        )
    return [old if old.dialect in few else new for new, old in zip(grouped, before, strict=True)]
