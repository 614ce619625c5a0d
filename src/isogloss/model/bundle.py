"""Making a model fit to be given away."""

import copy
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from isogloss.core.errors import ModelError, if_weights_are_missing
from isogloss.frontends.base import Source, public_name
from isogloss.frontends.but import But
from isogloss.frontends.encoder import Encoder, packing
from isogloss.frontends.encoder.checkpoint import Checkpoint
from isogloss.frontends.encoder.pretrained import CheckpointFrontEnd
from isogloss.frontends.sphinx import Sphinx
from isogloss.inference.networks import Networks
from isogloss.inference.scorer import Part
from isogloss.model.archive import MAX_BYTES
from isogloss.model.model import Model
from isogloss.model.provenance import Provenance
from isogloss.runtime.devices import CPU
from isogloss.voices import segmentation

log = logging.getLogger("isogloss")

_BUT_LICENCE = "research and education only"
_WHOLE_CHECKPOINT = "A bundle is made from the checkpoint itself. Name a copy: --encoder FOLDER."


def bundle(model: Model) -> Model:
    """Make a model that holds its pretrained networks, and nothing that tells who it heard.

    Saved, it is one file that needs neither the network nor a cache, and on a CPU it gives exactly
    the same answers. It has no hashes or fingerprints of the training files and speakers, and no
    paths. A BUT recogniser is left out, because of its licence, and a warning says so.

    Args:
        model: From `train`, `adapt` or `load_model`. It is not changed.

    Raises:
        ModelError: If its networks cannot be had, or are too large for one file.

    Examples:
        >>> isogloss.bundle(model).save("accents-bundle.isogloss")
    """
    bundled = model if model.networks else _with_networks(model)
    if any(isinstance(part.source, But) for part in model.parts):
        log.warning(f"BUT recognisers are for {_BUT_LICENCE}, so they are left out of a bundle.")
    return replace(bundled, name="", provenance=Provenance.unknown())


def needs(model: Model) -> list[str]:
    """What a bundle's user must have besides the file and isogloss itself."""
    found, checkpoints = [], model.networks.checkpoints if model.networks else {}
    for source in (part.source for part in model.parts):
        name, files = public_name(source.title), checkpoints.get(source.weights or "")
        if isinstance(source, But):
            found.append(f"a copy of the BUT recogniser {name}, given with --encoder FOLDER")
        elif isinstance(source, Sphinx):
            found.append("isogloss's sphinx extra")
        elif isinstance(source, CheckpointFrontEnd) and not files:  # not as `bundle` made it
            found.append(f"a download of {name}")
        elif files and not (isinstance(source, Encoder) and packing.is_whisper(files)):
            found.append("isogloss's torch extra")
    found += (f"each recording's stream of {name} tokens" for name in model.sources.stream_names)
    return list(dict.fromkeys(found))


def _with_networks(model: Model) -> Model:
    parts = [*model.parts, model.distance]
    prepared = [part.source for part in model.identifier(CPU).parts]
    users: dict[Checkpoint, list[CheckpointFrontEnd]] = defaultdict(list)
    licences: dict[str, str | None] = {}
    for source in prepared:
        if isinstance(source, CheckpointFrontEnd):
            users[source.checkpoint].append(source)
        elif isinstance(source, But):
            licences[source.title] = _BUT_LICENCE

    checkpoints, checksums = {}, dict[Source, str]()
    for checkpoint, sources in users.items():
        with if_weights_are_missing(_WHOLE_CHECKPOINT):
            files = _files(checkpoint, sources)
        checksum = packing.checksum_of(files)
        checkpoints[checksum] = files
        checksums |= dict.fromkeys(sources, checksum)
        licences[public_name(checkpoint.source)] = checkpoint.licence()
    detector = None
    if model.analysis.detector == "neural":
        detector = segmentation.network_file()
        licences[segmentation.NAME] = segmentation.LICENCE

    # The distance shares its source with one of the systems, and must go on doing so.
    sources_now = {part.source: copy.copy(part.source) for part in parts}
    for part, source in zip(parts, prepared, strict=True):
        sources_now[part.source].weights = checksums.get(source, source.weights)
    moved: list[Part] = [replace(part, source=sources_now[part.source]) for part in parts]
    networks = Networks(checkpoints, detector, licences)
    return replace(model, parts=tuple(moved[:-1]), distance=moved[-1], networks=networks)


def _files(checkpoint: Checkpoint, sources: Sequence[CheckpointFrontEnd]) -> packing.Files:
    """As little of the checkpoint as serves all the `sources` that read it."""
    encoders = [source for source in sources if isinstance(source, Encoder)]
    if checkpoint.is_whisper and len(encoders) == len(sources):
        top = max(encoder.top_layer for encoder in encoders)
        int8 = all(encoder.options.precision == "int8" for encoder in encoders)
        return packing.whisper_encoder(checkpoint, top, int8)
    if (size := sum(path.stat().st_size for path in checkpoint.files())) > MAX_BYTES:
        raise ModelError(
            f"{checkpoint.source} takes {size / 1e9:.1f} GB, and a model file holds "
            f"{MAX_BYTES // 10**9}. Hand over the model and a copy of that checkpoint's folder."
        )
    return packing.whole_checkpoint(checkpoint)
