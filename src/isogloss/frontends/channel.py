"""What a window shows of the channel that it came through."""

from isogloss.audio.transplant import background, cepstrum, levels
from isogloss.audio.windows import Window
from isogloss.core.arrays import Arrays
from isogloss.core.options import Options
from isogloss.frontends.base import FrontEnd


class ChannelMeter(FrontEnd):
    """Gives the window's `levels` as "frames", its "cepstrum" and its "background"."""

    name = "channel"
    options_type = Options

    def __init__(self) -> None:
        super().__init__(Options())

    def extract(self, window: Window) -> Arrays:
        return {
            "frames": levels(window),
            "cepstrum": cepstrum(window),
            "background": background(window),
        }
