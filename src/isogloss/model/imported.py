"""Someone else's audio classifier, as a model of ours."""

import json
from pathlib import Path

import numpy as np

from isogloss.audio.survey import WIDE_RATE
from isogloss.audio.windows import Analysis
from isogloss.core.options import TrainOptions
from isogloss.frontends.classifier import Classifier, ClassifierOptions, labels_of, require_torch
from isogloss.frontends.encoder.checkpoint import CONFIG, find_checkpoint, reading
from isogloss.inference.scorer import Part
from isogloss.model.contents import Contents
from isogloss.model.provenance import Provenance
from isogloss.model.record import TrainingRecord
from isogloss.stats.calibration import Calibration
from isogloss.stats.novelty import Gate
from isogloss.systems.base import SystemOptions
from isogloss.systems.classifier import ClassifierSystem
from isogloss.systems.distance import distance_for

_OPEN_GATE = Gate(intercept=0.0, slope=0.0, longest=1.0, spread=1.0, threshold=1.0)


def import_classifier(source: str, folder: Path) -> Contents:
    """The uncalibrated model of a checkpoint, whose weights are downloaded if need be.

    `source` is OWNER/NAME[@REVISION] or a folder, and `folder` holds at least its configuration.
    """
    with reading(source):
        labels = labels_of(dict(json.loads((folder / CONFIG).read_bytes())), source)
    require_torch(source)
    # A snapshot's folder is named after its commit, which no later upload can change.
    pinned = source if Path(source).is_dir() else f"{source.partition('@')[0]}@{folder.name}"
    checkpoint = find_checkpoint(pinned)
    front_end = Classifier(ClassifierOptions(source), checkpoint.checksum, checkpoint.commit)
    shapes = {"frames": [1, len(labels)]}
    columns = {"columns": np.arange(len(labels))}
    return Contents(
        labels=labels,
        analysis=Analysis(WIDE_RATE, detector="neural"),
        options=TrainOptions(calibrate=False, audit=False, other=False),
        parts=(Part(ClassifierSystem(SystemOptions()), front_end, columns, shapes),),
        distance=Part(distance_for(shapes), front_end, {}, shapes),
        calibration=Calibration.identity(1, len(labels)),
        gate=_OPEN_GATE,
        open_set=None,
        class_means=np.zeros((0, 0)),
        class_covariance=np.zeros((0, 0)),
        provenance=Provenance.unknown(),
        record=TrainingRecord(dialects={}, skipped=0, unreadable=0, without_speaker=0, sweeps=[[]]),
    )
