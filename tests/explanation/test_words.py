"""Words and sounds, on speech in which espeak-ng changes one vowel."""

import csv
import shutil
import subprocess
from random import Random

import numpy as np
import pytest
from helpers import decode, run_cli, write_audio
from praatio import textgrid

import isogloss
from isogloss import Utterance

VOICES = "f1 f2 f3 f4 f5 m1 m2 m3 m4 m5 m6 m7 Andy Annie Denis Lee Mike linda steph adam".split()
TEXT = (
    "Put your bag down here. My cat is very wet. She will come back soon. A bag of rice was left. "
    "The cat ran off. Go back to work."
)
# Each word's phonemes around its vowel.
CHANGED = {"bag": ("b", "g"), "cat": ("k", "t"), "back": ("b", "k")}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng on the PATH")
    folder, random, rows = tmp_path_factory.mktemp("planted"), Random(0), []
    for number, voice in enumerate(VOICES):
        dialect, text = ("broad", "flat")[number % 2], TEXT
        for word, (before, after) in CHANGED.items():
            text = text.replace(word, f"[[{before}'{'A:' if dialect == 'broad' else 'a'}{after}]]")
        sentences = random.sample(text.rstrip(".").split(". "), 6)
        path, pitch, speed = (
            folder / f"{voice}.wav",
            random.randint(35, 65),
            random.randint(135, 165),
        )
        options = ["-v", f"en-US+{voice}", "-p", str(pitch), "-s", str(speed), "-w", path]
        subprocess.run(["espeak-ng", *options, ". ".join(sentences)], check=True)
        rows.append(Utterance(voice, str(path), dialect, voice))
    return rows


@pytest.fixture(scope="module")
def planted_model(planted, tiny):
    return isogloss.train(planted, "supervector", effort="fast", audit=False)


def test_a_planted_vowel_comes_first_as_words_and_as_a_sound(planted, planted_model, tmp_path):
    found = isogloss.explain(planted_model, planted)
    assert not found.unheard and found.pause_share == 0
    isogloss.write_explanation(found, tmp_path)

    def rows(name):
        with open(tmp_path / name, encoding="utf-8-sig") as file:
            assert file.readline().replace('"', "").startswith(f"dialect,{name[:-5]},")
            file.seek(0)
            return [row for row in csv.DictReader(file) if row["dialect"] == "flat"]

    assert rows("words.csv")[0]["word"] in CHANGED
    assert rows("sounds.csv")[0]["as_in"].split()[0] in CHANGED
    words = found.sections[0].findings["flat"][0]
    assert [x.dialect for x in (*words.examples, *words.contrasts)] == ["flat"] * 3 + ["broad"] * 3
    assert len({x.speaker for x in (*words.examples, *words.contrasts)}) == 6
    assert all(x.context[1] == words.name and len(x.samples) > 7000 for x in words.examples)


def test_a_model_of_shuffled_labels_finds_nothing_in_its_own_speakers(planted, tiny):
    rows = [u._replace(dialect="ab"[i // 2 % 2]) for i, u in enumerate(planted)]
    for system in ("encoder:model=openai/whisper-base", "kld-gmm:mixtures=32"):
        found = isogloss.explain(isogloss.train(rows, system, audit=False), rows)
        assert not [
            x for section in found.sections for own in section.findings.values() for x in own
        ]


def test_a_recordings_words_carry_its_evidence(planted, planted_model):
    account = isogloss.explain_recording(planted_model, planted[-1].path)
    assert {"here", "very", "soon"} <= {word.example.context[1] for word in account.words}
    by_word, by_stretch = (
        sum(x.evidence["flat"] for x in own) for own in (account.words, account.stretches)
    )
    assert by_word == pytest.approx(by_stretch, rel=0.25)
    for label in ("broad", "flat"):
        assert all(stretch.evidence[label] > 0 for stretch in account.strongest(label))
    assert not isogloss.explain_recording(planted_model, planted[-1].path, transcriber="none").words


@pytest.fixture(scope="module")
def aligned(tmp_path_factory):
    """Words of two sung vowels each, with an aligner's TextGrids. One dialect raises its AE."""
    folder, random, rows = tmp_path_factory.mktemp("aligned"), np.random.default_rng(0), []
    lexicon = {"cat": "K AE1", "dog": "D AA1", "see": "S IY1", "too": "T UW1", "Bad,": "D AE1"}
    hertz = {
        "K": 3000,
        "D": 400,
        "S": 5000,
        "T": 3800,
        "AE1": 1700,
        "AA1": 1100,
        "IY1": 2400,
        "UW1": 700,
    }
    time = np.arange(3200) / 16_000
    for number in range(28):
        dialect, pitch = ("north", "south")[number % 2], random.uniform(0.97, 1.03)
        own = hertz | {"AE1": 1700 if dialect == "north" else 1950}
        words = random.permutation(list(lexicon) * 3).tolist()
        phones = " ".join(lexicon[word] for word in words).split()
        sounds = [
            np.sin(2 * np.pi * pitch * own[x] * time) * np.hanning(3200) ** 0.3 for x in phones
        ]
        samples = np.r_[np.concatenate(sounds), np.zeros(8000)]
        path = write_audio(
            folder / f"s{number}.wav", samples / 4 + random.normal(0, 0.002, len(samples))
        )
        grid = textgrid.Textgrid()
        for name, tokens, step in (("words", words, 0.4), ("phones", phones, 0.2)):
            intervals = [
                (round(i * step, 2), round((i + 1) * step, 2), x) for i, x in enumerate(tokens)
            ]
            grid.addTier(textgrid.IntervalTier(name, intervals, 0, 6.5))
        grid.save(str(path.with_suffix(".TextGrid")), "short_textgrid", includeBlankSpaces=True)
        rows.append(Utterance(path.stem, str(path), dialect, path.stem))
    return rows


@pytest.mark.parametrize("first", [0, 12])
def test_an_aligners_words_and_phones_are_used_and_name_the_mixtures(aligned, first):
    model = isogloss.train(
        aligned[:12], "gmm-svm:mixtures=12,mean_norm=false,variance_norm=false", audit=False
    )
    found = isogloss.explain(model, aligned[first:])
    assert found.unheard == (first == 12)
    sections = {(x.kind, x.merit): x.findings["south"] for x in found.sections}
    assert sections["words", "said"][0].name in {"cat", "bad"}
    assert not sections["words", "used"] and not sections["sounds", "used"]
    sound = sections["sounds", "said"][0]
    assert (sound.name, sound.title, set(sound.words)) == ("AE1", "æ", {"cat", "bad"})
    assert sound.showing == {"north": (0, 14 - first // 2), "south": (14 - first // 2,) * 2}
    heard = (*sound.examples, *sound.contrasts)
    assert len({x.context for x in heard}) == 1  # the same word throughout
    assert [x.end - x.start for x in heard] == pytest.approx([0.4] * 6)
    assert "æ" in (sections["mixtures", "said"] + sections["mixtures", "used"])[0].title


def test_a_model_that_listens_to_the_pauses_is_exposed(corpus, tiny, tmp_path):
    rows, random = [], np.random.default_rng(0)
    system = f"supervector:model={tiny},pauses=true,augment=0,invariance=0"
    speakers = sorted({u.speaker for u in corpus if u.dialect == "american"})
    for u in (u for u in corpus if u.speaker in speakers):
        speech, town = decode(u.path), "ab"[speakers.index(u.speaker) % 2]
        parts = [np.r_[part, np.zeros(5000)] for part in np.array_split(speech, 8)]
        noise = random.normal(0, speech.std() / 100, len(samples := np.concatenate(parts)))
        noise = np.convolve(noise, [1, 1] if town == "a" else [1, -1], "same")
        rows.append(
            u._replace(
                path=str(write_audio(tmp_path / f"{u.id}.wav", samples + noise)), dialect=town
            )
        )
    found = isogloss.explain(isogloss.train(rows, system), rows, clips=False, transcriber="none")
    assert found.pause_share > 0.2
    page = isogloss.write_explanation(found, tmp_path / "pages").read_text()
    assert "evidence from the pauses" in page and "was confounded" in page


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--phones units", "not a recogniser"),
        ("--word-tier ort", "on a tier 'ort'"),
        ("--annotations absent", "not a folder"),
        ("--transcriber absent", "neither a folder nor"),
        ("--language en", "nothing is transcribed"),
    ],
)
def test_what_cannot_be_had_is_refused(model_file, held_out, flags, message, tmp_path):
    done = run_cli("explain", model_file, held_out[0].path, *flags.split(), cwd=tmp_path)
    assert done.returncode == 2 and message in " ".join(done.stderr.split())
