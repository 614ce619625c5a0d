"""Recording channels for tests. They share no code, codec or noise with those of training."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from common import RATE
from scipy.signal import fftconvolve

# A codec, its container, its sample rate and its bit rate.
CODECS = [
    ("aac", "adts", 16_000, 16_000),
    ("mp2", "mp2", 16_000, 32_000),
    ("g722", "wav", 16_000, 64_000),
    ("nellymoser", "flv", 16_000, 32_000),
    ("wmav2", "asf", 16_000, 24_000),
    ("adpcm_ima_wav", "wav", 16_000, 64_000),
]
FAULTS = ("filter", "noise", "echo", "compression")  # and on request, "room"
COLOURS = ("white", "pink", "brown", "blue")


def filtered(samples: np.ndarray | None, filters: Sequence[tuple[str, str]]) -> np.ndarray:
    """Samples through a chain of FFmpeg's filters. Without any, the first filter is a source."""
    graph = av.filter.Graph()
    nodes = [graph.add(*step) for step in filters]
    if samples is not None:
        source = {"format": "flt", "layout": "mono", "time_base": Fraction(1, RATE)}
        nodes.insert(0, graph.add_abuffer(sample_rate=RATE, **source))
    sink = graph.add("abuffersink")
    graph.link_nodes(*nodes, graph.add("aformat", "sample_fmts=flt"), sink).configure()
    if samples is not None:
        graph.push(_frame(samples))
        graph.push(None)
    blocks = []
    while True:
        try:
            blocks.append(sink.pull().to_ndarray()[0])
        except av.EOFError:
            return np.concatenate(blocks)


def coded(samples: np.ndarray, codec: str, container: str, rate: int, bits: int) -> np.ndarray:
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono")
        stream.codec_context.bit_rate = bits
        output.mux(stream.encode(_frame(samples)) + stream.encode(None))
    resampler = av.AudioResampler("flt", "mono", RATE)
    with av.open(io.BytesIO(file.getvalue())) as source:
        frames = [x for frame in source.decode(audio=0) for x in resampler.resample(frame)]
    return np.concatenate([frame.to_ndarray()[0] for frame in frames])


def _frame(samples: np.ndarray) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    return frame


def in_room(samples: np.ndarray, size: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """As heard a metre away, anywhere in a room of this `size` in metres: by the image method."""
    mouth = random.uniform(1.1, size - 1.1)
    direction = random.standard_normal(3)
    microphone = mouth + direction / np.linalg.norm(direction)
    cells = np.stack(np.meshgrid(*[np.arange(-20, 21)] * 3), axis=-1).reshape(-1, 3)
    images = cells * size + np.where(cells % 2, size - mouth, mouth)
    metres = np.linalg.norm(images - microphone, axis=1)
    delays = np.rint((metres - 1) / 343 * RATE).astype(int)
    response = np.bincount(delays, (-0.87) ** np.abs(cells).sum(axis=1) / metres)
    return fftconvolve(samples, response)[: len(samples)]


@dataclass(frozen=True)
class Channel:
    """A room, a background sound, FFmpeg's filters and a codec, in turn. Any may be missing."""

    background: np.ndarray | None = None
    decibels: float = 0.0  # by which the background lies under the speech
    filters: tuple[tuple[str, str], ...] = ()
    codec: tuple[str, str, int, int] | None = None
    room: np.ndarray | None = None  # its size in metres

    @classmethod
    def draw(
        cls, faults: Collection[str], background: np.ndarray, random: np.random.Generator
    ) -> Channel:
        filters, codec = [], None
        if "echo" in faults:
            delays, gains = np.sort(random.uniform(10, 140, 3)), random.uniform(0.15, 0.45, 3)
            taps = ("|".join(map(str, values)) for values in (delays, gains))
            filters.append(("aecho", "in_gain=1:out_gain=1:delays={}:decays={}".format(*taps)))
        if "filter" in faults:
            filters.append(("highpass", f"f={random.uniform(150, 400)}"))
            filters += [("lowpass", f"f={random.uniform(2500, 5000)}")] * 2
            for hertz in np.exp(random.uniform(*np.log([300, 3500]), 2)):
                filters.append(("equalizer", f"f={hertz}:t=q:w=1.5:g={random.uniform(-10, 10)}"))
        if "compression" in faults:
            filters.append(("acompressor", f"threshold=0.015:ratio={random.uniform(3, 10)}"))
            codec = CODECS[random.integers(len(CODECS))]
        sound = background if "noise" in faults else None
        room = random.uniform([3, 3, 2.4], [8, 6, 3.5]) if "room" in faults else None
        return cls(sound, random.uniform(12, 20), tuple(filters), codec, room)

    def __call__(self, samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
        samples = _levelled(samples if self.room is None else in_room(samples, self.room, random))
        if self.background is not None:
            start = random.integers(len(self.background))
            noise = self.background.take(np.arange(start, start + len(samples)), mode="wrap")
            samples = samples + _levelled(noise) * 10 ** (-self.decibels / 20)
        samples = _levelled(filtered(samples, self.filters)).clip(-1, 1)
        return coded(samples, *self.codec) if self.codec else samples


def draw_channels(
    count: int,
    seed: int,
    recorded: Sequence[np.ndarray],
    all_faults: bool = False,
    faults: Sequence[str] = FAULTS,
) -> list[Channel]:
    """Channels with one of the `faults` each, in turn, or with them all.

    Their backgrounds are FFmpeg's noises and the `recorded` sounds.
    """
    random = np.random.default_rng(seed)
    noises = [filtered(None, [("anoisesrc", f"r={RATE}:d=60:c={x}:seed=1")]) for x in COLOURS]
    backgrounds = [*noises, *recorded]
    order = np.resize(random.permutation(len(backgrounds)), count)
    return [
        Channel.draw(faults if all_faults else [faults[i % len(faults)]], backgrounds[k], random)
        for i, k in enumerate(order)
    ]


def _levelled(samples: np.ndarray) -> np.ndarray:
    return samples * (0.05 / (samples.std() + 1e-9))
