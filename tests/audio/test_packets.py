import numpy as np
import pytest
from helpers import decode, g711

from isogloss import AudioError
from isogloss.audio.packets import PacketAligner
from isogloss.audio.samples import RawSamples


def aligned(packets, tracks=2):
    aligner = PacketAligner(tracks, 8000, "mulaw", longest_gap=60)
    data = b"".join(aligner.push(*packet) for packet in packets) + aligner.finish()
    return np.frombuffer(data, np.uint8).reshape(-1, tracks).T, aligner.late_seconds


@pytest.mark.parametrize("law", ["mulaw", "alaw"])
def test_every_byte_and_the_silence_are_decoded_as_ffmpeg_does(tmp_path, law):
    silence, path = g711(tmp_path, np.zeros(512), law)
    assert PacketAligner(1, 8000, law, 60).push(0, 1, b"x")[:256] == silence
    path.write_bytes(path.read_bytes()[:-256] + bytes(range(256)))
    samples = RawSamples(8000, law, 8000)
    decoded = np.concatenate([*samples.push(bytes(range(256))), *samples.finish()])
    np.testing.assert_array_equal(decoded, decode(path, 8000))


def test_packets_land_at_their_timestamps_despite_loss_jitter_and_a_lagging_track():
    random = np.random.default_rng(0)
    sent = random.integers(0, 255, (2, 500, 160), np.uint8)
    kept = random.random((2, 500)) > 0.1
    kept[1, :150] = kept[0, 300:400] = False  # a track sends nothing while it is silent
    kept[:, -1] = True
    packets = []
    for track, i in np.argwhere(kept).tolist():
        jitter = random.integers(0, 15) if i and kept[track, i - 1] else 0
        packets.append((20 * i + 300 * track, track, (20 * i + jitter) / 1000, sent[track, i]))
    packets.sort(key=lambda packet: packet[0])  # by arrival
    tracks, late = aligned((track, time, data.tobytes()) for _, track, time, data in packets)
    np.testing.assert_array_equal(tracks, np.where(kept[..., None], sent, 255).reshape(2, -1))
    assert late == 0


def test_a_silent_track_holds_the_other_up_by_half_a_second_and_no_more():
    aligner = PacketAligner(2, 8000, "mulaw", longest_gap=60)
    given = sum(len(aligner.push(0, i / 50, bytes(160))) for i in range(101))
    assert given == 2 * 1.5 * 8000


def test_audio_that_comes_too_late_is_counted_and_what_follows_is_in_place():
    early = [(0, i, b"a" * 8000) for i in range(3)]
    tracks, late = aligned([*early, *((1, i, bytes([i]) * 8000) for i in range(3))])
    assert late == 1.5
    assert tracks[1].tobytes() == b"\xff" * 12_000 + b"\1" * 4000 + b"\2" * 8000


def test_timestamps_that_stand_still_lose_nothing_and_a_leap_is_refused():
    assert aligned([(0, 0, b"ab"), (0, 0, b"cd")], tracks=1)[0].tobytes() == b"abcd"
    with pytest.raises(AudioError, match="timestamp"):
        aligned([(0, 1e9, b"ab")])
