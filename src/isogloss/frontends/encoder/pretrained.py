"""What the front ends that run a transformers checkpoint share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from isogloss.frontends.base import FrontEnd, moved_weights
from isogloss.frontends.but.folder import is_folder
from isogloss.frontends.encoder.checkpoint import Checkpoint, find_checkpoint


class CheckpointFrontEnd(FrontEnd):
    """A front end whose weights are on the Hugging Face hub, or in a folder of that layout."""

    named_by: ClassVar[str] = "model"  # the option that says where
    checkpoint: Checkpoint  # once it is prepared

    @classmethod
    def relocated(cls, values: Mapping[str, Any], place: Path) -> dict[str, str]:
        return moved_weights(cls.named_by, values, place, not is_folder(place))

    @property
    def title(self) -> str:
        return str(getattr(self.options, self.named_by))

    def find_weights(self) -> Checkpoint:
        """Fetch the checkpoint, or the very one that a saved model names, and record which."""
        source = getattr(self.options, self.named_by)
        self.checkpoint = find_checkpoint(source, self.weights, self.commit)
        self.weights, self.commit = self.checkpoint.checksum, self.checkpoint.commit
        return self.checkpoint
