"""A vector for each recording or speaker, for clustering and regression."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from typing import Any, Unpack

import numpy as np

import isogloss
from isogloss.clips.clip import Clip
from isogloss.clips.clip_set import ClipSet, Skipped
from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError, OptionError
from isogloss.core.keywords import VoiceKeywords
from isogloss.core.utterance import Utterance
from isogloss.corpus import Input, load_inputs
from isogloss.corpus.corpus import speaker_of
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.inference.accumulator import accumulate
from isogloss.inference.identifier import Identifier
from isogloss.inference.scorer import Rows, score_clips
from isogloss.model.model import Model
from isogloss.runtime.cache import Cache
from isogloss.runtime.run import start_run
from isogloss.runtime.workers import Workers

_MOST_VALUES = 4096  # in one system's profile: with many dialects, classes of sound are joined
_TOKEN_CLASSES = 128
_SHARD = 32  # clips


@dataclass(frozen=True, repr=False)
class Embedding:
    """Vectors, in the order of the corpus. Their axes hold for this one corpus and model.

    Attributes:
        rows: For each vector, the utterances that it was made from.
        vectors: (rows, dims) principal components, the widest first.
        log_likelihoods: (rows, labels), centred.
        speech_seconds: (rows,)
    """

    rows: list[tuple[Utterance, ...]]
    vectors: Array
    labels: tuple[str, ...]
    log_likelihoods: Array
    speech_seconds: Array
    per_speaker: bool
    skipped: tuple[Skipped, ...]

    def __repr__(self) -> str:
        count, dims = self.vectors.shape
        rows = "speakers" if self.per_speaker else "recordings"
        return f"<Embedding of {count} {rows} in {dims} dimensions>"

    def to_pandas(self) -> Any:
        """A frame of the corpus's columns, the log-likelihoods, and the vectors as v1, v2, ..."""
        return isogloss.to_pandas(self)


def embed(
    model: Model,
    inputs: Input | Iterable[Input],
    *,
    per_speaker: bool = False,
    dims: int = 32,
    **options: Unpack[VoiceKeywords],
) -> Embedding:
    """Place recordings by how each class of sound in them leans between the model's dialects.

    Two recordings with the same answer lie apart if different sounds gave it.

    Args:
        model: From `train` or `load_model`.
        inputs: Audio files, folders, corpora or utterances. They need no labels.
        per_speaker: Make one vector from all of each speaker's speech.
        dims: The most dimensions. There are fewer if there are few rows.

    Examples:
        >>> isogloss.embed(model, "survey.csv", per_speaker=True).to_pandas()
    """
    if dims < 1:
        raise OptionError(f"dims must be 1 or more, not {dims}.")
    whose, run = split_voice_options(options)
    model.check_voices(whose.voices, bool(whose.turns))
    corpus, workers = load_inputs(inputs), Workers.of(**run)
    if per_speaker:
        corpus.require_settled()
    corpus = choose_voices(corpus, whose)
    with start_run(workers, len(corpus), model.sources.files_per_process) as started:
        identifier = model.identifier(workers.device)
        found = ClipSet.open(corpus, model.sources, started, need_labels=False)
        found = found.extracted(identifier.sources, model.analysis)
        found.report(measuring=False)
        place = {u.id: i for i, u in enumerate(corpus)}
        groups = defaultdict(list)
        for clip in sorted(found.clips, key=lambda clip: place[clip.utterance.id]):
            groups[speaker_of(clip.utterance) if per_speaker else clip.utterance.id].append(clip)
        if len(groups) < 2:
            raise CorpusError("Vectors are placed among one another, so there must be two or more.")
        clips = list(chain.from_iterable(groups.values()))
        speech = [clip.speech for clip in clips]
        windows = Rows.of_windows(
            score_clips(identifier.parts, clips, started), np.concatenate(speech)
        )
        sizes = [sum(len(clip.speech) for clip in own) for own in groups.values()]
        rows = accumulate(windows, np.repeat(np.arange(len(groups)), sizes), model.gate)
        work, shards = (
            partial(_profiles, identifier, started.cache),
            list(batched(groups.values(), _SHARD)),
        )
        profiles = np.concatenate(list(started.workers.stage("Attributing scores", work, shards)))
    return Embedding(
        [tuple(clip.utterance for clip in own) for own in groups.values()],
        _components(model.calibration.fuse(rows.scores), profiles, dims),
        model.labels,
        model.log_likelihoods(rows),
        rows.seconds,
        per_speaker,
        tuple(found.skipped),
    )


def _profiles(identifier: Identifier, cache: Cache, groups: Sequence[Sequence[Clip]]) -> Array:
    """(groups, values): what each class of sound or token adds to each label's fused score."""
    labels, blocks = len(identifier.parameters.labels), []
    for part, weight in zip(
        identifier.parts, identifier.parameters.calibration.weights, strict=False
    ):
        attribute, identity = part.system.attributor(part.parameters), part.source.identity
        most = max(1, _MOST_VALUES // labels)
        block = np.zeros((len(groups), most, labels), np.float32)
        for sums, clips in zip(block, groups, strict=True):
            total = sum(float(clip.speech.sum()) for clip in clips)
            for window in chain.from_iterable(clip.windows({identity}, cache) for clip in clips):
                features = window.features[identity]
                parts, mixtures, *_ = attribute(features, window.gender)
                if len(parts):
                    if mixtures is None and "tokens" in features:
                        mixtures = (features["tokens"].astype(np.uint64) % _TOKEN_CLASSES).astype(
                            int
                        )[:, None]
                    classes = 0 if mixtures is None else mixtures % most
                    added = (
                        (parts - parts.mean(axis=1, keepdims=True))
                        * weight
                        * window.speech_seconds
                        / total
                    )
                    np.add.at(
                        sums, (np.broadcast_to(classes, parts.shape), np.arange(labels)), added
                    )
        blocks.append(block.reshape(len(groups), -1))
    return np.hstack(blocks)


def _components(scores: Array, profiles: Array, dims: int) -> Array:
    """The two get an equal say. Alone, the profiles' small differences would hide their sum."""
    from sklearn.decomposition import PCA

    profiles = profiles[:, profiles.any(axis=0)]
    balance = np.sqrt(scores.var(axis=0).sum() / (profiles.var(axis=0).sum() + 1e-30))
    values = np.hstack([scores, profiles * min(balance, 1e6)])
    count = min(dims, len(values) - 1, values.shape[1])
    with np.errstate(invalid="ignore"):  # if all are alike, there is no variance to share out
        return np.asarray(PCA(count, random_state=0).fit_transform(values.astype(float)))
