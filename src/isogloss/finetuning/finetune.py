"""Fine-tuning an encoder: whom it hears, and what is written."""

import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np

from isogloss.audio.windows import Analysis
from isogloss.clips.analysis import choose_analysis
from isogloss.clips.clip import Clip
from isogloss.clips.clip_set import ClipSet, Skipped, open_clips
from isogloss.clips.copies import FINGERPRINTS, landmarks
from isogloss.clips.speakers import with_groups, with_voiceprints
from isogloss.core.arrays import Arrays
from isogloss.core.errors import OptionError
from isogloss.core.extras import require_extra
from isogloss.core.keywords import FinetuneKeywords, StrPath
from isogloss.core.options import FinetuneOptions, TrainOptions
from isogloss.corpus import CorpusLike, as_corpus
from isogloss.corpus.corpus import speaker_of
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.finetuning.examples import Examples
from isogloss.finetuning.loop import Loop, Round
from isogloss.frontends.encoder import default_top_layer
from isogloss.frontends.encoder.checkpoint import (
    CONFIG,
    FINETUNED,
    WEIGHTS,
    Checkpoint,
    anchored,
    find_checkpoint,
    reading,
)
from isogloss.frontends.encoder.packing import public_config
from isogloss.frontends.encoder.views import Layers
from isogloss.model.provenance import Provenance
from isogloss.runtime.account import make_secret
from isogloss.runtime.files import make_key
from isogloss.runtime.outputs import Kind, Output
from isogloss.runtime.workers import Workers
from isogloss.training.dataset import check_classes
from isogloss.training.heard import LEAST_UNHEARD, heard_by, write_heard
from isogloss.training.recipe import with_detector
from isogloss.training.sites import telling_sites

log = logging.getLogger("isogloss")

ENCODER = Kind("a fine-tuned encoder", members=r"(model|heard)\.safetensors|\w*config\.json")
_REVISION = 3  # raise it with any change to how a run goes on from its saved state
_STOPPING_SHARE = 0.1
# Of the updates. The head needs only a window's mean, but the supervector needs the frames to
# tell sounds apart as they did.
_KEPT_SHARE = 0.5
_LEAST_STOPPING, _LEAST_TRAINING = 1, 2  # speakers of each dialect
_LEAST_SPEAKERS = _LEAST_STOPPING + LEAST_UNHEARD + _LEAST_TRAINING
_FEW_SPEAKERS = 100  # in all; the manual's results have the measurements


@dataclass(frozen=True)
class Finetuning:
    """What `finetune` did.

    Attributes:
        folder: The checkpoint, for `encoder:model=FOLDER`.
        speakers: How many it was trained on, how many decided when to stop, and how many it did
            not hear.
        rounds: The `epochs`, `balanced_accuracy` and `cllr` of each check on those who decided.
            They are a linear head's, on single windows. The first is of the base encoder.
        skipped: The rows that could not be used.
    """

    folder: Path
    speakers: tuple[int, int, int]
    rounds: tuple[Round, ...]
    skipped: tuple[Skipped, ...]

    @property
    def best(self) -> Round:
        """The round whose weights were kept."""
        return min(self.rounds, key=lambda own: own.cllr)


def finetune(
    corpus: CorpusLike,
    folder: StrPath,
    *,
    overwrite: bool = False,
    **options: Unpack[FinetuneKeywords],
) -> Finetuning:
    """Fine-tune a Whisper encoder to tell a corpus's dialects apart, and save it as a checkpoint.

    Some speakers are left unheard, for `train` to calibrate on. An interrupted run continues if it
    is called again in the same way. It needs the `torch` extra.

    Args:
        corpus: A manifest, a folder, a `Corpus` or a list of `Utterance`.
        folder: Where to write the checkpoint.
        overwrite: Replace files there that are not an earlier fine-tuned encoder's.

    Examples:
        >>> isogloss.finetune("train.csv", "tuned", base="openai/whisper-base")
        >>> model = isogloss.train("train.csv", "encoder:model=tuned")
    """
    require_extra("torch", "Fine-tuning", "torch")
    from isogloss.finetuning.tuner import Tuner, threads, updates

    workers, values = Workers.split_from(options)
    whose, values = split_voice_options(values)
    settings = FinetuneOptions.parse(with_detector(values, whose))
    corpus, output = as_corpus(corpus), Output.files(ENCODER, folder, overwrite=overwrite)
    with corpus.explaining_refusals():
        labels = check_classes(list(corpus), _LEAST_SPEAKERS)
    base = _find_base(settings.base, output.folder)
    earlier = heard_by([base]) or Provenance()
    with open_clips(choose_voices(corpus, whose), FINGERPRINTS, workers) as opened:
        clips, analysis = _with_speech(opened, labels, settings)
        run, roles = clips.run, _deal_roles(clips.clips, settings)
        heard, speakers = roles[0] + roles[1], _count_speakers(roles)
        if sum(speakers) < _FEW_SPEAKERS:
            log.warning(
                f"Fine-tuning on {sum(speakers)} speakers is unlikely to beat the frozen encoder, "
                f"and leaves only {speakers[2]} to calibrate on. Test both."
            )
        sites = telling_sites(heard, analysis, run)
        layers = Layers.up_to(default_top_layer(base.depth))
        tuner = Tuner(base, layers, workers.device, len(labels), settings.rank, settings.seed)
        named = [
            [(x.content, x.utterance.dialect, speaker_of(x.utterance)) for x in own]
            for own in roles
        ]
        key = make_key(_REVISION, base.checksum, settings.values(), analysis, named)
        training, stopping = (Examples(own, labels, sites) for own in roles[:2])
        with threads(workers.jobs):
            learned, rounds = Loop(tuner, training, stopping, analysis, settings, run, key).finish()
        record = earlier.plus(heard, landmarks(heard, run), make_secret())
    with output.writing() as staging:
        _write_checkpoint(base, updates(learned, _KEPT_SHARE), staging)
        write_heard(record, staging)
    return Finetuning(output.folder, speakers, tuple(rounds), tuple(clips.skipped))


def _find_base(name: str, output: Path) -> Checkpoint:
    base = find_checkpoint(anchored(name))
    if not base.is_whisper:
        raise OptionError(f"Only Whisper can be fine-tuned, and {name} is another kind of model.")
    if output.exists() and output.samefile(base.folder()):
        raise OptionError(f"{output} is the base encoder. Write elsewhere.")
    return base


def _with_speech(
    clips: ClipSet, labels: tuple[str, ...], settings: FinetuneOptions
) -> tuple[ClipSet, Analysis]:
    """The clips as `train` would cut them, with their windows found and their speakers known."""
    check_classes(clips.utterances, _LEAST_SPEAKERS, labels, clips.skipped)
    asked = TrainOptions(band=settings.band, detector=settings.detector)
    analysis = choose_analysis(clips, asked, from_hub=True)
    clips = clips.extracted(with_voiceprints(FINGERPRINTS, clips), analysis).without_copies()
    clips = with_groups(clips, _LEAST_SPEAKERS)
    check_classes(clips.utterances, _LEAST_SPEAKERS, labels, clips.skipped)
    clips.report()
    return clips, analysis


def _deal_roles(clips: Sequence[Clip], settings: FinetuneOptions) -> list[list[Clip]]:
    """The clips to train on, to decide when to stop, and to leave unheard, by speaker."""
    speakers: dict[str, set[str]] = {}
    for clip in clips:
        speakers.setdefault(clip.utterance.dialect or "", set()).add(speaker_of(clip.utterance))
    random, role = np.random.default_rng(settings.seed), dict[str, int]()
    # The smallest dialects choose first, in case someone speaks several.
    for names in sorted(map(sorted, speakers.values()), key=lambda names: (len(names), names)):
        count = len(names)
        stopping = max(_LEAST_STOPPING, round(_STOPPING_SHARE * count))
        unheard = max(LEAST_UNHEARD, round(settings.unheard * count))
        unheard = min(unheard, count - stopping - _LEAST_TRAINING)
        dealt = np.repeat([0, 1, 2], [count - stopping - unheard, stopping, unheard])
        role = dict(zip(names, random.permutation(dealt).tolist(), strict=True)) | role
    return [[x for x in clips if role[speaker_of(x.utterance)] == own] for own in range(3)]


def _count_speakers(roles: list[list[Clip]]) -> tuple[int, int, int]:
    trained, stopping, unheard = (len({speaker_of(x.utterance) for x in own}) for own in roles)
    return trained, stopping, unheard


def _write_checkpoint(base: Checkpoint, updates: Arrays, folder: Path) -> None:
    """The base's files, with `updates` added to the encoder's matrices of those names."""
    from safetensors.numpy import save_file

    with reading(base.source):
        tensors = dict(base.tensors())
        for path in base.files():
            if path.name.endswith("processor_config.json"):
                shutil.copyfile(path, folder / path.name)
    for name, tensor in tensors.items():
        if (short := name.removeprefix("model.").removeprefix("encoder.")) in updates:
            tensors[name] = tensor.astype(np.float32) + updates[short]
    save_file(tensors, folder / WEIGHTS, {"format": "pt"})
    config = json.loads(public_config(base)) | {FINETUNED: True}
    (folder / CONFIG).write_text(json.dumps(config, indent=2), "utf-8")
    shutil.copymode(folder / CONFIG, folder / WEIGHTS)  # safetensors lets only its owner read it
