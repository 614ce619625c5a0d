import json
import random

import numpy as np
import pytest
from helpers import DEMO, QUICK, decode, run_cli, write_audio, write_manifest
from scipy import signal
from token_data import write_token_files

import isogloss
from isogloss.auditing import confounds

STATISTICAL = ("channel", "bandwidth", "codec", "level", "duration", "gender")


def hum(x, random, hertz=50):
    return x + 0.003 * x.std() * np.sin(
        2 * np.pi * hertz * np.arange(len(x)) / 16_000 + random.uniform(0, 6)
    )


def whine(x, random):
    return hum(x, random, 2700)


def hiss(x, random):
    return x + random.normal(0, 0.02 * x.std(), len(x))


def low_pass(x, random):
    return signal.sosfilt(signal.butter(6, 3400, fs=16_000, output="sos"), x)


def rewritten(rows, folder, change=None, pause=0.5, dialect="scottish", floor=(45, 60)):
    """With pauses, in a room of each speaker's own, and one dialect changed."""
    found = []
    for i, u in enumerate(rows):
        random, room = np.random.default_rng(i), np.random.default_rng(list(u.speaker.encode()))
        x = decode(u.path)
        if not pause:
            loud = np.convolve(x**2, np.ones(400), "same") > 4 * x.var()
        x = np.pad(x, round(16_000 * pause)) if pause else x[loud]
        x = x + random.normal(0, x.std() * 10 ** (-room.uniform(*floor) / 20), len(x))
        x = change(x, random) if change and u.dialect == dialect else x
        found.append(u._replace(path=str(write_audio(folder / f"{i}.wav", x))))
    return found


def verdicts(found):
    return {name: check.verdict for name, check in found.checks.items()}


@pytest.fixture(scope="module")
def half(corpus):
    return corpus.utterances[::2]


def test_a_clean_corpus_is_clear_and_training_agrees(model, training):
    report = json.loads(run_cli("audit", DEMO, "--json").stdout)
    assert {check["verdict"] for check in report.values()} == {"clear"} and len(report) == 12
    assert model.record.channel == isogloss.audit(training)["channel"]
    assert isogloss.train(training, QUICK, audit=False).record.channel is None


@pytest.mark.parametrize("change", [hum, whine, hiss, low_pass])
def test_a_faint_mark_on_one_dialect_is_found(change, half, tmp_path):
    found = isogloss.audit(rewritten(half, tmp_path, change))
    assert found["channel"].verdict == "confounded" and found["channel"].remedy
    assert change is not low_pass or found["bandwidth"].verdict == "confounded"
    assert found["duration"].verdict == found["duplicates"].verdict == "clear"


def test_train_shows_and_stores_the_verdict(half, tmp_path):
    manifest = write_manifest(tmp_path / "m.csv", rewritten(half, tmp_path, hum))
    assert (
        "Channel: CONFOUNDED"
        in run_cli("train", manifest, "-o", tmp_path / "m", "--system", QUICK).stdout
    )
    assert isogloss.load_model(tmp_path / "m").record.channel.verdict == "confounded"


def test_quiet_speech_is_not_silence(half, tmp_path):
    def murmur(x, random):
        return np.r_[x, x[8000:-8000] * 0.01 + random.normal(0, x[:4000].std(), len(x) - 16_000)]

    assert (
        isogloss.audit(rewritten(half, tmp_path, murmur, floor=(60, 70)))["channel"].verdict
        == "clear"
    )


def test_without_pauses_the_channel_is_untestable(half, tmp_path):
    assert isogloss.audit(rewritten(half, tmp_path, pause=0))["channel"].verdict == "untestable"


def test_codec_level_duration_and_gender(half, tmp_path):
    rows = [
        u._replace(
            gender="male",
            path=str(
                write_audio(tmp_path / f"{u.id}.mp3", np.tile(decode(u.path), 3) / 30, codec="mp3")
            ),
        )
        if u.dialect == "scottish"
        else u._replace(gender="female")
        for u in half
    ]
    found = verdicts(isogloss.audit(rows))
    assert {found[name] for name in ("codec", "level", "duration", "gender")} == {"confounded"}


def test_random_relabellings_raise_few_false_alarms(half, monkeypatch):
    monkeypatch.setattr("isogloss.stats.confound.PERMUTATIONS", 399)
    monkeypatch.setattr("isogloss.auditing.audit.copied_pairs", lambda *arguments: [])
    dialects, alarms = {u.speaker: u.dialect for u in half}, 0
    for seed in range(100):
        shuffled = dict(
            zip(
                dialects,
                random.Random(seed).sample(list(dialects.values()), len(dialects)),
                strict=True,
            )
        )
        found = verdicts(
            isogloss.audit([u._replace(dialect=shuffled[u.speaker]) for u in half[::2]], jobs=1)
        )
        alarms += "confounded" in map(found.get, STATISTICAL)
    assert alarms <= 9 and confounds._CHANNEL_ALPHA + 5 * confounds._ALPHA < 0.05


def test_copies_are_found_through_codecs_trimming_and_gain(training, held_out, tmp_path):
    a, b, c, d = training.utterances[:40:10]
    copies = [
        a._replace(
            id="mp3",
            path=str(write_audio(tmp_path / "a.mp3", decode(a.path) / 5, 22_050, "mp3", 32_000)),
        ),
        b._replace(
            id="phone",
            path=str(write_audio(tmp_path / "b.wav", decode(b.path)[4321:], 8000, "pcm_mulaw")),
        ),
        c._replace(id="exact", dialect="scottish", speaker="new"),
    ]
    leak = d._replace(
        id="leak",
        speaker="other",
        path=str(write_audio(tmp_path / "d.m4a", decode(d.path), codec="aac")),
    )
    found = isogloss.audit(
        [*training, *copies],
        test=[*held_out, leak, held_out[0]._replace(id="x", speaker=a.speaker)],
    )
    assert {item.split(" = ")[1].split()[0] for item in found["duplicates"].items} == {
        "mp3",
        "phone",
        "exact",
    }
    assert [c.id in item for item in found["conflicting_labels"].items] == [True]
    assert found["overlap"].items == (
        f"leak in the test is {d.id}",
        f"speaker {a.speaker}",
        f"the voice of other in the test is that of {d.speaker}",
    )
    assert isogloss.audit(training, test=held_out)["overlap"].verdict == "clear"


def test_speakers(corpus):
    rows = [
        u._replace(speaker="host") if u.dialect == "english" and i % 4 else u
        for i, u in enumerate(corpus)
    ]
    few = sorted({u.speaker for u in corpus if u.dialect == "scottish"})[3:]
    found = isogloss.audit([u for u in rows if u.speaker not in few])
    assert [item[:13] for item in found["dominant_speaker"].items] == ["english: host"]
    assert found["too_few_speakers"].items == ("scottish: 3",)
    nameless = isogloss.audit([u._replace(speaker=None) for u in corpus if u.speaker not in few])
    check = nameless["too_few_speakers"]
    assert check.verdict == "untestable" and "inferred voices" in check.finding
    assert check.items[0].startswith("scottish")
    two = [u for u in corpus if u.speaker in {corpus[0].speaker, corpus[-1].speaker}]
    assert isogloss.audit(two)["channel"].verdict == "untestable"


def test_a_corpus_of_tokens(tmp_path):
    rows = list(isogloss.load_corpus(write_token_files(tmp_path)))
    found = verdicts(isogloss.audit([*rows, rows[0]._replace(id="copy", dialect="NOR")]))
    assert (found["channel"], found["duplicates"], found["conflicting_labels"]) == (
        "untestable",
        "problem",
        "problem",
    )


def test_too_few_speakers_to_tell_is_not_clear():
    def verdict(speakers, gap, seed):
        rows = [isogloss.Utterance(str(i), "", "ab"[i % 2], f"s{i}") for i in range(2 * speakers)]
        values = np.random.default_rng(seed).normal(np.arange(len(rows)) % 2 * gap)
        return confounds.check_values("the level", rows, values.tolist(), "")

    few = [verdict(7, 2.0, seed) for seed in range(40)]
    assert {check.verdict for check in few} == {"confounded", "untestable"}
    assert verdict(4, 0, 0).verdict == "untestable"
    assert sum(verdict(60, 0, seed).verdict == "clear" for seed in range(20)) >= 18
