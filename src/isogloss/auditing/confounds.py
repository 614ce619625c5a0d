"""The audit's statistical checks: can the dialect be told from something that is not dialect?"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

import av
import numpy as np
from scipy.ndimage import median_filter

from isogloss.audio.decode import AudioFile
from isogloss.audio.sketch import HERTZ, Sketch, sketch
from isogloss.audio.survey import NARROW_RATE
from isogloss.audio.windows import Analysis
from isogloss.clips.clip import Clip
from isogloss.clips.copies import FINGERPRINTS
from isogloss.clips.extraction import REVISION, Extractor, map_clips
from isogloss.core.arrays import Array
from isogloss.core.check import Check
from isogloss.core.errors import AudioError
from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import speaker_of
from isogloss.runtime.cache import MissingEntry
from isogloss.runtime.files import make_key
from isogloss.runtime.run import Run
from isogloss.stats.confound import Predictability, least_p_value, predictability

# With one test at 1% and five at 0.5%, a clean corpus has at most a 3.5% chance of any alarm.
_CHANNEL_ALPHA, _ALPHA = 0.01, 0.005
_LEAST_SPEAKERS, _MOST_SPEAKERS, _CLIPS_PER_SPEAKER = 3, 1000, 4
ENOUGH_SPEAKERS = 5  # in each dialect
_LEAST_NOISE_SECONDS = 0.06
_SKETCH_REVISION = 4  # raise it with any change to audio/sketch.py
_SAME_EQUIPMENT = (
    "Record every dialect with the same mix of equipment and rooms, or test on a corpus from "
    "another source. Until then, treat the accuracy as an upper bound."
)


def cached_sketch(extractor: Extractor, clip: Clip) -> Sketch | AudioError:
    """A clip's sketch from the cache, or else from its file, which may be open already."""
    key = make_key("sketch", REVISION, _SKETCH_REVISION, av.__version__, clip.content)
    with suppress(MissingEntry):
        (record,) = extractor.cache.read(key)
        return Sketch(**record)
    try:
        made = sketch(cast(AudioFile, extractor.reader.open(clip.utterance.path)), clip.utterance)
    except AudioError as error:
        return AudioError(str(error))
    with extractor.cache.write(key) as append:
        append(made._asdict())
    return made


def _sketches(extractor: Extractor, clips: list[Clip]) -> list[Sketch | AudioError]:
    return [cached_sketch(extractor, clip) for clip in clips]


def by_speaker[T](
    utterances: Sequence[Utterance], items: Sequence[T]
) -> dict[tuple[str, str], list[T]]:
    """Group `items` by (main dialect, speaker), for a bounded number of speakers."""
    grouped: dict[str, dict[str, list[T]]] = defaultdict(lambda: defaultdict(list))
    for utterance, item in zip(utterances, items, strict=True):
        grouped[speaker_of(utterance)][utterance.dialect or ""].append(item)
    main = {name: max(own, key=lambda dialect: len(own[dialect])) for name, own in grouped.items()}
    share, taken = max(20, _MOST_SPEAKERS // len(set(main.values()) or {""})), Counter[str]()
    chosen = {}
    for name, dialect in main.items():
        taken[dialect] += 1
        if taken[dialect] <= share or len(main) <= _MOST_SPEAKERS:
            chosen[dialect, name] = grouped[name][dialect]
    return chosen


def channel_sample(clips: Sequence[Clip]) -> list[Clip]:
    """The clips that the channel check uses: the first few of each speaker."""
    speakers = by_speaker([clip.utterance for clip in clips], clips)
    return [clip for own in speakers.values() for clip in own[:_CLIPS_PER_SPEAKER]]


def check_channel(clips: Sequence[Clip], run: Run) -> Check:
    """Test whether the noise in the pauses alone gives the dialect away."""
    sample, stage = channel_sample(clips), "Measuring the pauses"
    speakers = by_speaker([clip.utterance for clip in sample], sample)
    sketches = map_clips(stage, _sketches, sample, FINGERPRINTS, Analysis(NARROW_RATE), run)
    found = zip(sample, sketches, strict=True)
    pairs = [(clip.utterance, x) for clip, x in found if isinstance(x, Sketch)]
    paused = [pair for pair in pairs if pair[1].noise_seconds >= _LEAST_NOISE_SECONDS]
    noise = by_speaker([u for u, _ in paused], [x.noise.astype(float) for _, x in paused])
    check = _test("non-speech", noise, _noise_views, _CHANNEL_ALPHA, _SAME_EQUIPMENT)
    have, everyone = Counter(d for d, _ in noise), Counter(d for d, _ in speakers)
    scarce = [
        d for d, count in everyone.items() if have[d] < min(count, max(_LEAST_SPEAKERS, count / 4))
    ]
    if scarce and check.verdict != "confounded":
        return Check(
            "untestable",
            f"Too little non-speech: only {len(noise)} of {len(speakers)} speakers have a pause.",
            "Audit the recordings before they are trimmed or cut, with their pauses left in.",
        )
    return check


def _noise_views(spectra: Array) -> dict[str, Array]:
    edges = np.unique(np.geomspace(2, len(HERTZ), 32).astype(int))
    shape = np.add.reduceat(spectra[:, : edges[-1]], edges[:-1], axis=1) / np.diff(edges)
    peaks = spectra - median_filter(spectra, (1, 13), mode="mirror")
    views = {
        "The level of the noise": shape.mean(axis=1, keepdims=True),
        "The spectrum of the noise": shape,
    }
    for low, high in ((0, 250), (250, 500), (500, 1000), (1000, 2000), (2000, 4000), (4000, 8000)):
        inside = (low < HERTZ) & (high >= HERTZ)
        views[f"A tone between {low} and {high} Hz"] = peaks[:, inside]
        # Filters show as a slope within an octave, whatever the noise's level there.
        steps = spectra[:, inside].reshape(len(spectra), 8, -1).mean(axis=2)
        views[f"The slope of the noise from {low} to {high} Hz"] = (
            steps - steps.mean(axis=1)[:, None]
        )
    return views


def check_recordings(utterances: Sequence[Utterance], found: Sequence[Sketch]) -> dict[str, Check]:
    codings = [x.coding.tobytes() for x in found]
    common = [coding for coding, _ in Counter(codings).most_common(50)]
    return {
        "bandwidth": check_values(
            "bandwidth", utterances, [x.edges for x in found],
            "Train with --band narrow, or filter every recording to the narrowest band.",
        ),
        "codec": check_values(
            "the codec", utterances, [[x == c for c in common] for x in codings],
            "Convert every recording to the poorest of the codecs, which removes most of the clue. "
            + _SAME_EQUIPMENT,
        ),
        "level": check_values(
            "the level", utterances, [x.level for x in found],
            "isogloss levels all speech, but other systems may not, and a quiet recording is often "
            "a noisy one. See the channel check.",
        ),
    }  # fmt: skip


def check_values(
    what: str, utterances: Sequence[Utterance], values: Sequence[Any], remedy: str
) -> Check:
    """Test whether one measurement of each utterance gives the dialect away.

    Ranks are tested, so that a few extreme speakers neither raise an alarm nor hide one.
    """

    def ranks(means: Array) -> dict[str, Array]:  # scipy.stats takes longer to import than to test
        columns = (np.unique(x, return_inverse=True, return_counts=True) for x in means.round(6).T)
        return {"": np.transpose([(2 * sizes.cumsum() - sizes)[at] for _, at, sizes in columns])}

    return _test(what, by_speaker(utterances, values), ranks, _ALPHA, remedy)


def _test(
    what: str,
    speakers: dict[tuple[str, str], list[Any]],
    views_of: Callable[[Array], dict[str, Array]],
    alpha: float,
    remedy: str,
) -> Check:
    sizes = Counter(dialect for dialect, _ in speakers)
    kept = {key: own for key, own in speakers.items() if sizes[key[0]] >= _LEAST_SPEAKERS}
    labels, truth = np.unique([dialect for dialect, _ in kept], return_inverse=True)
    if not truth.any() or least_p_value(truth) > alpha:
        finding = f"Too few speakers to test {what}."
        return Check("untestable", finding, "It takes about five speakers in each dialect.")
    means = np.array([np.mean(own, axis=0) for own in kept.values()]).reshape(len(kept), -1)
    if not np.ptp(means, axis=0).any():
        return Check("clear", f"{what.capitalize()} is the same for every speaker.")
    views = views_of(means)
    found = predictability(list(views.values()), truth)
    confounded, clue = found.p_value <= alpha, list(views)[found.view]
    sentences = []
    if found.accuracy > found.baseline:
        sentences.append(
            f"From {what} alone, {found.accuracy:.0%} of {len(kept)} held-out speakers get their "
            f"dialect, against {found.baseline:.0%} with shuffled labels."
        )
    if confounded:
        sentences.append(
            f"{clue or what.capitalize()} sets {labels[found.label]} apart from the rest, "
            f"{found.alone:.0%} of the time against 50% (p = {found.p_value:.2g})."
        )
    elif doubt := _doubt(found, sizes):
        sentences.append(f"That may be chance (p = {found.p_value:.2g}), but {doubt}.")
        if found.accuracy <= found.baseline:
            sentences = [f"No dialect stands out by {what}, but {doubt}."]
        finding, remedy = " ".join(sentences), "Add speakers. Until then, it is not ruled out."
        return Check("untestable", finding, remedy, found.accuracy, found.baseline, found.p_value)
    else:
        sentences.append(
            f"No dialect stands out by {what} beyond chance (p = {found.p_value:.2g})."
        )
    finding = " ".join(sentences)
    verdict: Any = "confounded" if confounded else "clear"
    remedy = remedy if confounded else ""
    return Check(verdict, finding, remedy, found.accuracy, found.baseline, found.p_value)


def _doubt(found: Predictability, sizes: Counter[str]) -> str | None:
    """Why a test that raised no alarm cannot clear the corpus either, given its speakers."""
    if few := sorted(dialect for dialect, size in sizes.items() if size < ENOUGH_SPEAKERS):
        return f"{few[0]} has too few speakers to tell"
    # A strong confound lifts accuracy half way from chance to 100%. It must be out of the
    # question, with 95% confidence, and what was seen must be well short of it.
    room, gain = 1 - found.baseline, found.accuracy - found.baseline
    strong = found.baseline + room / 2
    error = math.sqrt(strong * (1 - strong) * sum(1 / size for size in sizes.values())) / len(sizes)
    if gain > room / 4 or gain + 1.645 * error > room / 2:
        return "there are too few speakers to tell"
    return None
