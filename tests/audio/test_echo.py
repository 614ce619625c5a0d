import numpy as np
import pytest
from helpers import decode, speech_of, take_turns, write_audio

from isogloss.audio.echo import EchoCanceller


@pytest.fixture(scope="module")
def call(corpus):
    """The caller with line noise, the agent, and when only the agent speaks."""
    speakers = sorted({u.speaker for u in corpus})
    samples, is_caller = take_turns(*(speech_of(corpus, speakers[i]) for i in (0, -1)), (3, 3))
    noise = np.random.default_rng(0).normal(0, 1e-4, len(samples))
    return samples * is_caller + noise, samples * ~is_caller, ~is_caller


def cancelled(near, far, size=10**9):
    both = np.c_[near, far].astype(np.float32)
    chunks = np.split(both, range(size, len(both), size))
    return np.concatenate(list(EchoCanceller(16_000).run(chunks)))


def decibels(part, whole):
    return 10 * np.log10(np.sum(part**2) / np.sum(whole**2))


def delayed(samples, seconds):
    return np.pad(samples, (round(16_000 * seconds), 0))[: len(samples)]


@pytest.mark.parametrize("seconds", [0, 0.013, 0.2, 0.45])
@pytest.mark.parametrize("overlap", [0, 1.5])
def test_an_echo_falls_by_20_db_even_while_both_speak(call, seconds, overlap):
    near, far = call[0], np.roll(call[1], -round(16_000 * overlap))
    echo = np.convolve(delayed(far, seconds), [-0.08, 0.05, 0.02])[: len(far)]
    left = cancelled(near + echo, far) - near
    first = slice(3 * 16_000)  # an echo that starts under the caller's speech is learned after it
    assert decibels(left[first], echo[first] + 1e-4) < 1
    assert decibels(left[first.stop :], echo[first.stop :]) < -20


def test_what_a_room_and_a_codec_leave_of_it_is_turned_down(call, tmp_path):
    near, far, agent_alone = call
    room = np.random.default_rng(1).normal(0, 0.02, 3000) * np.logspace(0, -3, 3000)
    echo = 0.1 * np.convolve(delayed(far, 0.1), np.r_[1, room])[: len(far)]
    heard = decode(write_audio(tmp_path / "a.opus", near + echo, codec="libopus", bit_rate=12_000))
    heard = heard[: len(far)]
    clean = cancelled(heard, far[: len(heard)])
    agent_alone = (agent_alone & delayed(agent_alone, 0.1))[: len(heard)]
    assert decibels(clean[agent_alone], heard[agent_alone]) < -20
    assert decibels((clean - heard)[~call[2][: len(heard)]], heard) < -20


def test_an_echo_in_digital_silence_and_in_mulaw(call, tmp_path):
    near, far, agent_alone = call
    near = near * ~agent_alone
    path = write_audio(tmp_path / "a.wav", near + 0.05 * delayed(far, 0.1), codec="pcm_mulaw")
    heard, quiet = decode(path), agent_alone & delayed(agent_alone, 0.1)
    assert decibels(cancelled(heard, far)[quiet], heard[quiet]) < -25


def test_without_an_echo_nothing_changes_and_chunks_leave_no_trace(call):
    near, far, _ = call
    for own, other in ((near, far), (0.05 * near, np.roll(far, 30_000)), (near, 0 * far)):
        np.testing.assert_array_equal(cancelled(own, other), own.astype(np.float32))
    heard = near + 0.1 * delayed(far, 0.05)
    np.testing.assert_array_equal(cancelled(heard, far), cancelled(heard, far, 777))


def test_ones_own_echo_on_the_other_side_takes_nothing_away(call):
    near, far, _ = call
    for seconds in (0, 0.1):
        clean = cancelled(near, far + 0.1 * delayed(near, seconds))
        assert decibels(clean - near, near) < -30
