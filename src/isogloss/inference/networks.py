"""The pretrained networks that a bundle carries."""

from collections.abc import Mapping
from dataclasses import dataclass

from isogloss.frontends.encoder.packing import Files, unpack
from isogloss.voices.segmentation import keep_network


@dataclass(frozen=True, repr=False)
class Networks:
    """Whoever makes one has verified each checksum, and the detector's."""

    checkpoints: Mapping[str, Files]  # by their checksum, which a source has as its `weights`
    detector: bytes | None  # the neural detector's ONNX file, if the model uses that
    licences: Mapping[str, str | None]  # of each network, by its name; None if it is not known

    def unpack(self) -> None:
        """Put them into the cache, where this process and its workers look for them."""
        for checksum, files in self.checkpoints.items():
            unpack(files, checksum)
        if self.detector:
            keep_network(self.detector)
