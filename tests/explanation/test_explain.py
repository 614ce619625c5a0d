import csv
from collections import Counter

import numpy as np
import pytest
from helpers import QUICK, SHARED, SPEECH, TINY, decode, needs_shared, run_cli, write_audio
from token_data import strings

import isogloss
from isogloss import Stream, Utterance
from isogloss.voices.reader import Reader


def token_corpus(planted="k o k", habit="m u t u"):
    """Three dialects that are otherwise alike. One speaker of B talks a lot, with a pet phrase."""
    texts, truth = strings(180, contrast=0)
    rows = [
        (f"s{i % 30}", "ABC"[k], f"{text} {planted} " * int(k == 0) + text)
        for i, (text, k) in enumerate(zip(texts, truth, strict=True))
    ]
    rows += [
        ("talker", "B", f"{text} {f'{habit} ' * 30}")
        for text in strings(200, seed=1, contrast=0)[0]
    ]
    return [
        Utterance(str(i), "", d, s, streams=(Stream("phones", x),))
        for i, (s, d, x) in enumerate(rows)
    ]


@pytest.mark.parametrize("system", ["prsvm", "prlm"])
def test_a_planted_ngram_ranks_first_and_a_habit_is_not_listed(system, tmp_path):
    rows = token_corpus()
    found = isogloss.explain(isogloss.train(rows, system), rows)
    section = found.sections[-1]
    first = section.findings["A"][0]
    assert (first.name, first.users) == ("k o k", 10) and first.rates["A"] > 5 * first.rates["C"]
    assert len({example.speaker for example in first.examples}) == 3
    assert all(example.context[1] == "k o k" for example in first.examples)
    assert not any(x.name in "m u t u m u t" for x in section.findings["B"])
    isogloss.write_explanation(found, tmp_path / "out")
    with open(tmp_path / "out/ngrams.csv", encoding="utf-8-sig") as file:
        row = next(csv.DictReader(file))
    assert (row["dialect"], row["ngram"], float(row["rate_A"])) == ("A", "k o k", first.rates["A"])


@pytest.fixture(scope="module")
def whistlers(corpus, tmp_path_factory):
    """The speakers in two groups. One group whistles for 0.3 s at 1 s and at 2 s; so
    does, in another way, a single speaker of the other."""
    folder, rows = tmp_path_factory.mktemp("whistle"), []
    speakers = sorted({u.speaker for u in corpus})
    for u in corpus:
        if u.id.endswith(("0", "1")):
            x, place = decode(u.path), speakers.index(u.speaker)
            t = np.arange(4800) / 16_000
            if place % 2 or place == 0:
                hertz = 2200 if place else 700
                x[16_000:20_800] = x[32_000:36_800] = (
                    2 * x.std() * np.sin(2 * np.pi * hertz * t + 3 * np.sin(40 * t))
                )
            rows.append(
                u._replace(
                    path=str(write_audio(folder / f"{u.id}.wav", x)),
                    dialect="whistle" if place % 2 else "plain",
                )
            )
    return rows


@pytest.mark.parametrize(
    "system",
    [
        "kld-gmm:mixtures=16",
        "gmm-ubm:mixtures=32",
        QUICK,
        f"encoder:model={TINY}",
        "prsvm:frames=mfcc,units=32",
    ],
)
def test_a_planted_sound_is_found(system, whistlers, request):
    if TINY in system:
        request.getfixturevalue("tiny")
    found = isogloss.explain(
        isogloss.train(whistlers, system, audit=False), whistlers, transcriber="none"
    )

    def whistles(finding):
        middles = [(x.start + x.end) / 2 for x in finding.examples]
        return all(0.9 < t < 1.4 or 1.9 < t < 2.4 for t in middles)

    firsts = [
        section.findings["whistle"][0] for section in found.sections if section.findings["whistle"]
    ]
    assert any(map(whistles, firsts))
    example = next(filter(whistles, firsts)).examples[0]
    assert (
        abs(np.abs(np.fft.rfft(example.samples, 16_000)).argmax() - 2200) < 50
        or example.end - example.start < 0.1
    )
    for finding in (x for section in found.sections for x in section.findings["plain"]):
        assert len({example.speaker for example in finding.examples}) == 3


@pytest.mark.parametrize(
    "system",
    [
        QUICK,
        "gmm:mixtures=8,gender=ignore",
        "prlm:frames=mfcc,units=16",
        "prsvm:frames=mfcc,units=16",
    ],
)
def test_a_windows_parts_add_up_to_its_score(system, training):
    model = isogloss.train(training, system, audit=False)
    (part,) = model.parts
    with Reader() as reader:
        features = part.source.extract(next(reader.steps(training[0], model.analysis)))
    parts = part.system.attributor(part.parameters)(features, None).parts
    rest = part.system.constant(part.parameters, 4)
    if part.system.name == "prsvm":
        rest = rest - part.parameters["shared"][0, 1]  # the background
    np.testing.assert_allclose(
        parts.sum(axis=0) + rest, part.system.scorer(part.parameters)(features, None)[0], atol=1e-3
    )


def test_the_stretches_of_a_recording_add_up_and_tell_its_halves_apart(
    encoder_model, held_out, tmp_path
):
    halves = [
        np.concatenate([decode(u.path) for u in held_out if u.dialect == x][:4])
        for x in ("scottish", "american")
    ]
    path = write_audio(tmp_path / "both.wav", np.concatenate(halves))
    account = isogloss.explain_recording(encoder_model, path)
    totals = {
        x: account.constant[x] + sum(s.evidence[x] for s in account.stretches)
        for x in account.constant
    }
    assert totals == pytest.approx(account.log_likelihoods, abs=1e-4)
    chances = encoder_model.identify(path).probabilities
    assert np.log(chances["scottish"] / chances["english"]) == pytest.approx(
        totals["scottish"] - totals["english"], abs=1e-3
    )
    right = [
        (s.evidence["scottish"] > s.evidence["american"])
        == (s.example.start < len(halves[0]) / 16_000)
        for s in account.stretches
    ]
    assert np.mean(right) > 0.85


def test_the_stretches_of_a_token_string_add_up():
    rows = token_corpus()
    account = isogloss.explain_recording(isogloss.train(rows), rows[0])
    total = account.constant["A"] + sum(s.evidence["A"] for s in account.stretches)
    assert total == pytest.approx(account.log_likelihoods["A"], abs=1e-5)
    assert "o k" in max(account.stretches, key=lambda s: s.evidence["A"]).example.context[1]


@pytest.fixture(scope="module")
def arabic_script():
    """Two dialects with a word each of their own, and a word that A shares with C."""
    random, rows = np.random.default_rng(0), []
    common = "في من على هذا كان يعني الناس اليوم كل بعد".split()
    for i in range(240):
        own = {"A": ["عايز", "كده"], "B": ["بدي"], "C": ["كده"]}[dialect := "ABC"[i % 3]]
        text = " ".join(random.permutation([*random.choice(common, 12), *own]))
        rows.append(Utterance(str(i), "", dialect, f"s{i % 60}", streams=(Stream("words", text),)))
    return rows, isogloss.train(rows, ["prsvm:chars=false", "prsvm:chars=true"])


def test_a_word_must_lead_the_nearest_rival_and_letters_stay_joined(arabic_script):
    rows, model = arabic_script
    words, _, characters = isogloss.explain(model, rows).sections
    assert [x.name for x in words.findings["A"]] == ["عايز"]
    assert "كده" not in {x.name for x in words.findings["C"]}
    lines = {u.id: u.streams[0].text for u in rows}
    for example in characters.findings["A"][0].examples:
        assert f" {''.join(example.context).strip()} " in f" {lines[example.id]} "


def test_a_line_of_text_is_explained_once(arabic_script):
    rows, model = arabic_script
    account, text = isogloss.explain_recording(model, rows[0]), rows[0].streams[0].text
    for parts in (account.stretches, account.words):
        assert " ".join(x.example.context[1] for x in parts) == text
        total = account.constant["A"] + sum(x.evidence["A"] for x in parts)
        assert total == pytest.approx(account.log_likelihoods["A"], abs=1e-5)
    assert max(account.words, key=lambda x: x.evidence["A"]).example.context[1] == "عايز"


def test_pauses_are_never_a_finding():
    rows = token_corpus(planted="sil k k k sil sil")
    found = isogloss.explain(isogloss.train(rows), rows)
    names = [x.name for section in found.sections for x in section.findings["A"]]
    assert "k k k" in names and not any("sil" in name for name in names)


@needs_shared
def test_egyptians_words_are_commonest_in_egyptian():
    corpus = isogloss.load_corpus(SHARED / "data/arabic-broadcast/train")
    model = isogloss.train(corpus, "prlm:tokens=words,chars=false,order=1")
    found = [x.name for x in isogloss.explain(model, corpus).sections[0].findings["EGY"]]
    counts = {label: Counter() for label in corpus.labels}
    for u in corpus:
        counts[u.dialect].update(u.stream("words").text.split())
    assert len(found) == 10 and {"EAyz", "kdh"} <= set(found)
    for word in found:
        assert max(counts, key=lambda x: counts[x][word] / counts[x].total()) == "EGY"


@needs_shared
def test_a_recognisers_ngrams_have_names_and_clips(training):
    folder = SHARED / "data/but-recognizers/PHN_HU_SPDAT_LCRC_N1500"
    model = isogloss.train(training, "prsvm", tokens=folder, audit=False)
    *_, section = isogloss.explain(model, training, top=2).sections
    findings = [x for own in section.findings.values() for x in own]
    assert findings and all(
        set(x.name.split()) <= set((folder / "dicts/phonemes").read_text().split())
        and len(x.examples[0].samples)
        for x in findings
    )


def test_the_command_never_writes_among_other_files(model_file, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    done = run_cli("explain", model_file, SPEECH, "-o", tmp_path)
    assert done.returncode == 2 and "holds other things" in done.stderr
    for _ in range(2):
        assert run_cli("explain", model_file, SPEECH, "--no-clips", cwd=tmp_path).returncode == 0
    assert "audio/wav" not in (tmp_path / "explanation/recording.html").read_text()
