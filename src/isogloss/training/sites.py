"""Whether each dialect was recorded in a way of its own, and if so, copies that undo that.

A classifier takes whatever tells the labels apart, and a channel does so far better than an accent.
Random channels cannot stop it: they would have to hit on the very echo or hum. So every recording
is also transplanted to a site, which is the channel of one dialect's recordings.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isogloss.audio.transplant import Response, Transplant
from isogloss.audio.windows import Analysis
from isogloss.auditing.confounds import ENOUGH_SPEAKERS, by_speaker
from isogloss.clips.clip import TRANSPLANTED, Clip
from isogloss.clips.extraction import extract
from isogloss.core.arrays import Array, Arrays
from isogloss.frontends.channel import ChannelMeter
from isogloss.frontends.sources import Sources
from isogloss.runtime.files import make_key
from isogloss.runtime.run import Run
from isogloss.stats.confound import predictability, separability

# A transplant moves the scores about two fifths as far as a real change of channel does: it has no
# codec, and cannot take a noise or a room away. It shows the direction, and this makes up the rest.
SHORTFALL = 2.5

_METER = ChannelMeter()
_SECONDS = 12  # measured of each speaker
_BACKGROUNDS, _LEAST_BACKGROUNDS = 200, 2  # kept in all, and for each site
_PITCH_DELAYS = 1 / 18  # the share of a cepstrum in which a voice has peaks too
# Corpora that many people recorded at home reach 0.75, and a microphone for each dialect 0.95.
_LEAST_SEPARABILITY, _ALPHA = 0.85, 0.01


class Site(NamedTuple):
    """How one dialect was recorded."""

    response: Response
    backgrounds: list[Array]  # the samples of some of their pauses
    checksum: str


def telling_sites(clips: Sequence[Clip], analysis: Analysis, run: Run) -> dict[str, Site]:
    """The site of each extracted clip's dialect. Empty, unless the channel gives one away."""
    measured = list(_measure(clips, analysis, run))
    labels, truth = np.unique([dialect for dialect, _ in measured], return_inverse=True)
    tested = np.bincount(truth)[truth] >= ENOUGH_SPEAKERS
    _, numbers = np.unique(truth[tested], return_inverse=True)
    if not numbers.any():
        return {}
    cepstra, levels = (np.array([x[name] for _, x in measured]) for name in ("cepstrum", "frames"))
    views = _views(cepstra[tested], levels[tested])
    if (
        separability(views, numbers) < _LEAST_SEPARABILITY
        or predictability(views, numbers).p_value > _ALPHA
    ):
        return {}
    sites, most = {}, max(_LEAST_BACKGROUNDS, _BACKGROUNDS // len(labels))
    for k, label in enumerate(labels.tolist()):
        response = Response.of(cepstra[truth == k])
        backgrounds = [x["background"] for dialect, x in measured if dialect == label][:most]
        sites[label] = Site(response, backgrounds, make_key(response.mean.tolist()))
    return sites


def _measure(clips: Sequence[Clip], analysis: Analysis, run: Run) -> Iterator[tuple[str, Arrays]]:
    """For a bounded number of speakers: their dialect, and the channel of their longest clip."""
    speakers = by_speaker([clip.utterance for clip in clips], clips).values()
    sample = [_opening(max(own, key=lambda clip: clip.speech_seconds)) for own in speakers]
    plain = analysis._replace(window=_SECONDS, detector="energy")
    for clip in extract("Measuring the channels", sample, Sources((_METER,)), plain, run):
        if isinstance(clip, Clip) and clip.speech_seconds:
            window = next(clip.features[_METER.identity].read(run.cache))
            yield clip.utterance.dialect or "", window


def _opening(clip: Clip) -> Clip:
    """The main voice's first seconds."""
    start = clip.utterance.start + clip.spans[0][0]
    end = min(start + _SECONDS, clip.utterance.end or np.inf)
    return replace(clip, utterance=clip.main_voice._replace(start=start, end=end))


def _views(cepstra: Array, levels: Array) -> list[Array]:
    """(speakers, values) each: the colour, the depth of the pauses, echoes, and a room's decay."""
    echoes = cepstra[:, round(_PITCH_DELAYS * cepstra.shape[1]) :]
    decay = [np.square(part).mean(axis=1) for part in np.array_split(echoes, 6, axis=1)]
    depth = levels[:, -1] - levels[:, 0]
    return [levels.reshape(len(levels), -1), depth, echoes, np.log(np.transpose(decay) + 1e-12)]


def transplanted(
    clips: Sequence[Clip], sites: dict[str, Site], seed: int, first_turn: int = 0
) -> list[Clip]:
    """A copy of each clip, yet to be extracted. A dialect's go to every site in turn, its own too.

    That makes the site independent of the dialect, so their effects can be told apart.
    """
    labels, taken, copies = list(sites), Counter[str](), []
    for clip in (clip for clip in clips if clip.utterance.dialect in sites):
        own = clip.utterance.dialect or ""
        taken[own] += 1
        turn, place = divmod(first_turn + labels.index(own) + taken[own], len(labels))
        old, new = sites[own], sites[labels[place]]
        donor = (turn + labels.index(own)) % len(new.backgrounds)
        key = int(make_key(old.checksum, new.checksum, donor), 16)
        copies.append(
            replace(
                clip,
                utterance=clip.main_voice,
                degradation=(seed, TRANSPLANTED, key),
                site=labels[place],
                transplant=Transplant(old.response, new.response, new.backgrounds[donor]),
            )
        )
    return copies
