"""Audio files to a stream of mono samples, through PyAV."""

import math
import os
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from itertools import chain, groupby
from typing import Any, BinaryIO, NamedTuple, Self

import av
import numpy as np

from isogloss.audio.samples import BLOCK_SECONDS, ChannelChoice, Converter, Header
from isogloss.audio.sources import open_binary
from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError

MAX_HOURS = 48
# FFmpeg would follow a playlist into other files or onto the network, whatever its name.
# So no protocol is allowed, and only formats that hold their own sound.
_OPEN_OPTIONS = {
    "protocol_whitelist": "none",
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,ircam,loas,"
    "matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,nistsphere,ogg,rm,shn,sox,tak,tta,voc,w64,wav,wv",
    "max_probe_packets": "1",
}
# By default FFmpeg would study several seconds of a pipe before passing any of it on.
_LIVE_OPTIONS = {"probesize": "2048", "analyzeduration": "100000"}
_LIVE_PACKET_BYTES = 2048
# Other codecs (ADPCM, GSM, WMA) report wrong times after a seek, and are decoded straight on.
_SEEKABLE_CODECS = ("pcm_", "flac", "alac", "mp3", "aac", "opus", "libopus", "vorbis")
# A lossy decoder needs this long to settle after a seek.
_SEEK_LEAD_SECONDS = 0.5
_AMR_FRAME_SECONDS = 0.02
_LIVE_BLOCK_SECONDS = 0.25


class _Block(NamedTuple):
    samples: Array  # (channels, samples), in the file's own type
    rate: int
    start: float  # seconds


class AudioFile:
    """One recording, opened on first use. Read its spans in order: they share the work."""

    def __init__(self, path: str, file: BinaryIO | None = None) -> None:
        """If `file` is given, `path` is only its name. One that cannot seek is read only once."""
        self.path, self._file = path, file
        self.notes: list[str] = []  # what was wrong with the span read last
        self._resources = ExitStack()
        self._live = file is not None and not file.seekable()
        self._container: av.container.InputContainer | None = None
        self._started = self._sought = self._cut_short = self._damaged = False
        # The last minute, so that a short file is decoded only once, however often it is read.
        self._recent: deque[_Block] = deque(maxlen=1 + 60 // BLOCK_SECONDS)
        self._ahead: Iterator[_Block] = iter(())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._ahead = iter(())  # if unfinished, it refers back to this, and would outlive it
        self._resources.close()

    def header(self) -> Header:
        """What the file says of its length and channels. Raises AudioError if it is no audio."""
        with self._reporting():
            container = self._container or self._open()
            channels = container.streams.audio[0].codec_context.layout.nb_channels
            return Header((container.duration or 0) / av.time_base, channels)

    def coding(self) -> str:
        """The codec, rate and channels, and any stated bit rate to the nearest half octave."""
        with self._reporting():
            codec = (self._container or self._open()).streams.audio[0].codec_context
            step = round(2 * math.log2(codec.bit_rate or 1))
            return f"{codec.name} {codec.sample_rate} {codec.layout.nb_channels} {step}"

    def read(
        self, rate: int, start: float = 0.0, end: float | None = None, channel: ChannelChoice = None
    ) -> Iterator[Array]:
        """Blocks of mono float32 at `rate`, from `start` to `end` seconds."""
        self.notes = []
        with self._reporting():
            spans = self._span(start, math.inf if end is None else end)
            # A resampler keeps the format of its first frame, so each change needs a new one.
            for (source_rate, channels), run in groupby(spans, lambda b: (b.rate, len(b.samples))):
                converter = Converter(source_rate, channels, rate, channel)
                for block in run:
                    yield from converter.push(block.samples)
                yield from converter.finish()
                if converter.bad_samples:
                    self.notes.append(f"{converter.bad_samples} non-finite samples set to zero")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            self._container = None
            self._recent.clear()
            raise AudioError(self._diagnose(error)) from error

    def _span(self, start: float, end: float) -> Iterator[_Block]:
        """The samples between two times, cut at the file's own rate."""
        _check_length(min(end, self.header().seconds) - start)
        self._go_to(start)
        position = 0.0
        for block in chain(list(self._recent), self._ahead):
            if not self._recent or block.start > self._recent[-1].start:
                self._recent.append(block)
            count = block.samples.shape[1]
            first = max(0, round((start - block.start) * block.rate))
            last = round(min(count, (end - block.start) * block.rate))
            if first < last:
                yield block._replace(samples=block.samples[:, first:last])
            position = block.start + count / block.rate
            _check_length(min(end, position) - start)
            if position >= end:
                return
        if self._damaged:
            self.notes.append("part of the file is damaged and was left out")
        if not start and not position and self.header().seconds:
            raise AudioError("damaged: it has a header, but no sound can be decoded")
        if start > 0 and start >= position:
            raise AudioError(f"the span starts at {start:g} s, but the audio ends before that")
        if position + 0.5 < end < math.inf:
            self.notes.append(f"the span ends at {end:g} s, but the audio at {position:.2f} s")
        elif self._cut_short or position + 0.5 < self.header().seconds:
            self.notes.append(f"the audio ends at {position:.2f} s, before its header says")

    def _go_to(self, start: float) -> None:
        """Make the recent blocks, or those ahead, begin at or before `start`."""
        container = self._container or self._open()
        stream = container.streams.audio[0]
        seeks = start > _SEEK_LEAD_SECONDS and stream.codec_context.name.startswith(
            _SEEKABLE_CODECS
        )
        # A seek changes a lossy decoder's output a little, so a span is always reached one way.
        if not seeks and not self._sought and self._recent and self._recent[0].start <= start:
            return
        self._sought = seeks
        if seeks:
            origin, tick = stream.start_time or 0, stream.time_base or 1
            self._started = True
            with suppress(av.FFmpegError):
                container.seek(origin + int((start - _SEEK_LEAD_SECONDS) / tick), stream=stream)
                frames = self._frames(container)
                first = next(frames, None)
                if first and first.pts is not None and (first.pts - origin) * tick <= start:
                    self._begin(chain([first], frames), float((first.pts - origin) * tick))
                    return
        self._begin(self._frames(self._open() if self._started else container), 0.0)

    def _begin(self, frames: Iterator[av.AudioFrame], position: float) -> None:
        self._started = True
        self._cut_short = self._damaged = False
        self._recent.clear()
        self._ahead = _blocks(
            frames, position, _LIVE_BLOCK_SECONDS if self._live else BLOCK_SECONDS
        )

    def _bytes(self) -> AbstractContextManager[BinaryIO]:
        if self._file is None:
            return open_binary(self.path)
        if self._file.seekable():
            if not self._file.seek(0, os.SEEK_END):
                raise AudioError("the file is empty")
            self._file.seek(0)
        return nullcontext(self._file)

    def _open(self) -> av.container.InputContainer:
        self._resources.close()
        self._container = None
        file = self._resources.enter_context(self._bytes())
        wav = _wav_options(file)
        options = _OPEN_OPTIONS | (_LIVE_OPTIONS if self._live else {}) | wav
        container = self._resources.enter_context(
            av.open(file, "r", format="wav" if wav else None, container_options=options)
        )
        if not container.streams.audio:
            raise AudioError("the file has no audio stream")
        # FFmpeg takes a file that it cannot recognise for what its extension says, with no rate.
        codec = container.streams.audio[0].codec_context
        if codec is None or not codec.sample_rate:
            raise AudioError(self._diagnose(None))
        self._container, self._started = container, False
        return container

    def _frames(self, container: av.container.InputContainer) -> Iterator[av.AudioFrame]:
        """Decode packet by packet, so that one bad packet costs only itself."""
        stream = container.streams.audio[0]
        codec = stream.codec_context
        decoded = False
        failure = None
        try:
            for packet in container.demux(stream):
                self._cut_short = self._cut_short or packet.is_corrupt
                try:
                    frames = codec.decode(packet)
                    decoded = decoded or bool(frames)
                    yield from frames
                except av.FFmpegError as error:
                    if codec.name.startswith("amr"):
                        yield _silent_amr_frame(codec.sample_rate)
                    else:
                        failure = error
        except av.FFmpegError as error:
            failure = error
        if failure is not None:
            if not decoded:
                raise failure
            self._damaged = True

    def _diagnose(self, error: Exception | None) -> str:
        if self._live:
            return "not audio, or of a format such as MP4 that cannot be followed as it arrives"
        with self._bytes() as file:
            head = file.read(1024)
        if head.startswith(b"NIST_1A") and b"shorten" in head:
            return "shorten-compressed SPHERE of this kind: convert it with sph2pipe first"
        if head.startswith(b"version https://git-lfs"):
            return "a Git LFS pointer, not audio: fetch the file with `git lfs pull`"
        reason = getattr(error, "strerror", None) or "unknown codec"
        return f"not audio, or damaged ({reason.lower()})"


def _wav_options(file: Any) -> dict[str, str]:
    """The packet size for a WAV file, and nothing for other formats, which have no such option.

    Small packets are slow to read, and FFmpeg is slow to probe a large first one.
    """
    if file.seekable():
        head, length = file.read(12), file.seek(0, os.SEEK_END)
        file.seek(0)
        packet = min(65_536, max(4096, 12 * math.isqrt(length)))
    else:
        head, packet = file.peek(12), _LIVE_PACKET_BYTES
    is_wav = head[:4] in (b"RIFF", b"RIFX", b"RF64", b"BW64") and head[8:12] == b"WAVE"
    return {"max_size": str(packet)} if is_wav else {}


def _check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise AudioError(f"longer than the limit of {MAX_HOURS} hours: give spans of it instead")


def _silent_amr_frame(rate: int) -> av.AudioFrame:
    """FFmpeg rejects AMR's comfort-noise frames; leaving them out would shift all later times."""
    zeros = np.zeros((1, round(rate * _AMR_FRAME_SECONDS)), np.float32)
    frame = av.AudioFrame.from_ndarray(zeros, format="fltp", layout="mono")
    frame.sample_rate = rate
    return frame


def _blocks(frames: Iterator[av.AudioFrame], position: float, seconds: float) -> Iterator[_Block]:
    for (rate, _, channels), run in groupby(
        frames, lambda f: (f.sample_rate, f.format.name, f.layout.nb_channels)
    ):
        for frame in _joined(run, round(seconds * rate)):
            if frame.format.name.startswith("s64"):  # of which PyAV makes no array
                (frame,) = av.AudioResampler("dbl").resample(frame)
            samples = frame.to_ndarray()
            planes = samples if frame.format.is_planar else samples.reshape(-1, channels).T
            yield _Block(planes, rate, position)
            position += frame.samples / rate


def _joined(frames: Iterator[av.AudioFrame], size: int) -> Iterator[av.AudioFrame]:
    """Join frames inside FFmpeg: they are too short to be worth an array each."""
    fifo = av.AudioFifo()
    for frame in frames:
        frame.pts = None
        fifo.write(frame)
        while fifo.samples >= size and (block := fifo.read(size)):
            yield block
    if fifo.samples and (block := fifo.read()):
        yield block
