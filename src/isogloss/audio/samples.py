"""Raw samples of any type, layout and rate to mono float32 at one rate."""

from collections.abc import Iterator, Sequence
from typing import Final, Literal, NamedTuple

import av
import numpy as np
from numpy.typing import ArrayLike

from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError, unknown

MIN_RATE, MAX_RATE = 4_000, 768_000
MAX_CHANNELS = 64
BLOCK_SECONDS = 2
BOTH: Final = "both"  # in place of a channel: the first two, side by side as (samples, 2)
ChannelChoice = int | Literal["both"] | None
# Far above any real scale (32-bit integers stored as floats), yet safe to square in float32.
_MAX_SAMPLE = 1e12
_WIDTHS = {"pcm16": 2, "mulaw": 1, "alaw": 1}  # bytes in a sample


def _g711_tables() -> dict[str, Array]:
    """For each law, (256,) int16: the sample that each byte stands for.

    A byte is a sign, three bits of exponent and four of mantissa. Mu-law inverts every bit of it,
    and A-law every other one.
    """
    codes = np.arange(256) ^ 0xFF
    exponent, mantissa = codes >> 4 & 7, codes & 15
    mulaw = ((mantissa * 8 + 132 << exponent) - 132) * np.where(codes >> 7, -1, 1)
    codes = np.arange(256) ^ 0x55
    exponent, mantissa = codes >> 4 & 7, codes & 15
    size = np.where(exponent, mantissa * 8 + 132 << exponent, mantissa * 16 + 8)
    alaw = size * np.where(codes >> 7, 1, -1)
    return {"mulaw": mulaw.astype(np.int16), "alaw": alaw.astype(np.int16)}


_G711 = _g711_tables()


class Header(NamedTuple):
    seconds: float  # 0 if the file does not say, and often wrong if it does
    channels: int


class Converter:
    """Turns (channels, samples) blocks at `source_rate` into mono float32 at `rate`."""

    def __init__(self, source_rate: int, channels: int, rate: int, channel: ChannelChoice) -> None:
        if not MIN_RATE <= source_rate <= MAX_RATE:
            raise AudioError(
                f"a sample rate of {source_rate} Hz is outside {MIN_RATE} to {MAX_RATE} Hz"
            )
        if not 1 <= channels <= MAX_CHANNELS:
            raise AudioError(f"{channels} channels; 1 to {MAX_CHANNELS} can be read")
        if channel == BOTH and channels < 2:
            raise AudioError("the audio changes from two channels to one")
        if channel is not None and channel != BOTH and not 0 <= channel < channels:
            raise AudioError(
                f"no channel {channel}: the audio has {channels}, and they count from 0"
            )
        self.bad_samples = 0
        self._source_rate = source_rate
        self._channel = channel
        self._covariance = np.zeros((channels, channels))
        self._layout = "stereo" if channel == BOTH else "mono"
        self._resampler = None
        if rate != source_rate:
            # By default each one would start a thread for every core, and use none of them.
            self._resampler = av.AudioResampler("flt", self._layout, rate, threads=1)

    def push(self, block: Array) -> Iterator[Array]:
        if block.shape[1] == 0:
            return
        if self._channel == BOTH:
            samples = np.ascontiguousarray(self.to_float(block[:2]).T)
        else:
            block = block if self._channel is None else block[self._channel : self._channel + 1]
            samples = np.ascontiguousarray(self._mix(self.to_float(block)))[0]
        if self._resampler is None:
            yield samples
            return
        frame = av.AudioFrame.from_ndarray(
            samples.reshape(1, -1), format="flt", layout=self._layout
        )
        frame.sample_rate = self._source_rate
        yield from self._resampled(frame)

    def finish(self) -> Iterator[Array]:
        yield from self._resampled(None)

    def _resampled(self, frame: av.AudioFrame | None) -> Iterator[Array]:
        for out in self._resampler.resample(frame) if self._resampler else ():
            samples = out.to_ndarray()[0]
            yield samples.reshape(-1, 2) if self._channel == BOTH else samples

    def to_float(self, block: Array) -> Array:
        if block.dtype.kind == "f":
            sound = np.abs(block) < np.float32(_MAX_SAMPLE)
            if not sound.all():
                self.bad_samples += int(sound.size - sound.sum())
                block = np.where(sound, block, 0)
            return block.astype(np.float32, copy=False)
        # Python's integers become int64, and no recording has so many bits: they are 16-bit values.
        bits = 16 if block.dtype.itemsize == 8 else 8 * block.dtype.itemsize
        scaled = block.astype(np.float32) * np.float32(2.0 ** (1 - bits))
        # Centring a wide type would round away narrower values. Speech detection removes the DC.
        return scaled - np.float32(1) if block.dtype.kind == "u" and bits <= 16 else scaled

    def _mix(self, block: Array) -> Array:
        """The mean of the channels, with any that would cancel the loudest one turned over."""
        if len(block) == 1:
            return block
        centred = block - block.mean(axis=1, keepdims=True)
        self._covariance += centred @ centred.T
        power = self._covariance.diagonal()
        loudest = power.argmax()
        opposed = self._covariance[loudest] < -0.5 * np.sqrt(power * power[loudest])
        weights = np.where(opposed, -1, 1) / len(block)
        return (weights.astype(np.float32) @ block)[None]


def _as_array(values: ArrayLike) -> Array:
    try:
        return np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:  # ragged, or a tensor on a GPU
        raise AudioError(f"the samples are not an array of numbers: {error}") from error


class Samples:
    """An array of (samples,), or of samples by channels either way round, read like a file."""

    path = "The samples"
    notes: Sequence[str] = ()

    def __init__(self, values: ArrayLike, rate: int) -> None:
        samples = _as_array(values)
        if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
            raise AudioError(
                "samples must be a one- or two-dimensional array of real numbers, "
                f"not {samples.dtype} of shape {samples.shape}"
            )
        planes = np.atleast_2d(samples)
        self._planes = planes.T if len(planes) > planes.shape[1] > 0 else planes
        self._rate = rate

    def header(self) -> Header:
        return Header(self._planes.shape[1] / max(1, self._rate), len(self._planes))

    def read(
        self, rate: int, start: float = 0.0, end: float | None = None, channel: ChannelChoice = None
    ) -> Iterator[Array]:
        """Blocks of mono float32 at `rate`, from `start` to `end` seconds."""
        converter = Converter(self._rate, len(self._planes), rate, channel)
        planes = self._planes[:, round(start * self._rate) : end and round(end * self._rate)]
        step = BLOCK_SECONDS * self._rate
        for first in range(0, planes.shape[1], step):
            yield from converter.push(planes[:, first : first + step])
        yield from converter.finish()

    def close(self) -> None:
        """There is nothing to release."""


class RawSamples:
    """Samples in chunks of any size, to whole seconds at `rate`, so that chunks leave no trace.

    With `both`, chunks hold two channels, which come out as (samples, 2).
    """

    def __init__(self, source_rate: int, encoding: str, rate: int, both: bool = False) -> None:
        if encoding not in _WIDTHS:
            raise AudioError(unknown("encoding", encoding, _WIDTHS))
        self._channels = 2 if both else 1
        self._converter = Converter(source_rate, self._channels, rate, BOTH if both else None)
        self._source_rate, self._encoding = int(source_rate), encoding
        self._second = np.empty((self._source_rate, self._channels), np.float32)
        self._width, self._count = _WIDTHS[encoding] * self._channels, 0
        self._odd = b""  # part of a sample

    @property
    def seconds(self) -> float:
        return self._count / self._source_rate

    @property
    def bytes_wanted(self) -> int:
        """The number of bytes that would complete the next second."""
        samples = self._source_rate - self._count % self._source_rate
        return samples * self._width - len(self._odd)

    def push(self, chunk: ArrayLike | bytes) -> Iterator[Array]:
        samples = self._numbers(chunk).reshape(-1, self._channels)
        while len(samples):
            at = self._count % self._source_rate
            part, samples = samples[: self._source_rate - at], samples[self._source_rate - at :]
            self._second[at : at + len(part)] = self._converter.to_float(part)
            self._count += len(part)
            if at + len(part) == self._source_rate:
                yield np.concatenate(list(self._converter.push(self._second.copy().T)))

    def finish(self) -> Iterator[Array]:
        yield from self._converter.push(self._second[: self._count % self._source_rate].T)
        yield from self._converter.finish()

    def _numbers(self, chunk: ArrayLike | bytes) -> Array:
        if isinstance(chunk, bytes | bytearray | memoryview):
            data = self._odd + bytes(chunk)
            whole = len(data) - len(data) % self._width
            data, self._odd = data[:whole], data[whole:]
            if self._encoding in _G711:
                return np.asarray(_G711[self._encoding][np.frombuffer(data, np.uint8)])
            return np.frombuffer(data, "<i2")
        samples = _as_array(chunk)
        if self._channels == 2:
            fits, wanted = samples.shape[1:] == (2,), "(samples, 2)"
        else:
            fits, wanted = samples.size == max(samples.shape, default=1), "one channel"
        if samples.dtype.kind not in "fiu" or (samples.size and not fits):
            raise AudioError(
                f"this stream takes {wanted} of real numbers, not {samples.dtype} of shape "
                f"{samples.shape}. For a call, start a stream with side=0 and one with side=1, "
                "and give both sides to each"
            )
        if self._encoding in _G711 and samples.dtype in (np.uint8, np.int64):
            if ((samples < 0) | (samples > 255)).any():
                raise AudioError(
                    f"{self._encoding} samples run from 0 to 255: for others, use pcm16"
                )
            return np.asarray(_G711[self._encoding][samples])
        return samples
