"""Speech at another tempo and pitch, as if read out or said by someone else."""

from fractions import Fraction

import av
import numpy as np
from av.filter import Graph

from isogloss.audio.filtering import as_loud
from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Window

# As factors. Read speech is slower than talk, and corpora more often lack it than the reverse.
_TEMPO, _PITCH = (0.67, 1.22), (0.89, 1.12)
_LONGEST = 29 * HOPS_PER_SECOND  # Whisper takes 30 s


def retime(window: Window, random: np.random.Generator) -> Window:
    """The window at a random tempo and pitch. Each hop keeps the position that its sound had."""
    tempo, pitch = (float(np.exp(random.uniform(*np.log(x)))) for x in (_TEMPO, _PITCH))
    rate, hops = window.rate, len(window.speech)
    count = round(hops / max(tempo, hops / _LONGEST))
    # Played at another rate, the formants move with the pitch, as for a longer or shorter throat.
    played = round(rate * pitch / 100) * 100
    graph = Graph()
    graph.link_nodes(
        graph.add_abuffer(
            format="flt", layout="mono", sample_rate=played, time_base=Fraction(1, played)
        ),
        graph.add("aresample", str(rate)),
        graph.add("atempo", str(hops / count * rate / played)),
        graph.add("apad"),  # the last samples would otherwise stay in the filters
        graph.add("aformat", "sample_fmts=flt"),
        sink := graph.add("abuffersink"),
    ).configure()
    frame = av.AudioFrame.from_ndarray(window.samples[None], "flt", "mono")
    frame.sample_rate, frame.pts = played, 0
    graph.push(frame)
    graph.push(None)
    size = count * rate // HOPS_PER_SECOND
    graph.set_audio_frame_size(size)
    pulled = sink.pull()
    assert isinstance(pulled, av.AudioFrame)
    samples = as_loud(pulled.to_ndarray()[0], window.samples)
    # Every hop of speech must be some new hop's source, or a short window could lose them all.
    sources = np.arange(count) * hops // count
    speech = np.logical_or.reduceat(window.speech, sources)
    return window._replace(samples=samples, speech=speech, positions=window.positions[sources])
