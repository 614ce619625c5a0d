"""A model on interviews, calls with echo and music, all made from speakers it has not heard."""

import argparse
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import RATE, decode, write_manifest, write_wav
from scipy import signal
from scipy.optimize import linear_sum_assignment

import isogloss
from isogloss.audio.samples import Samples
from isogloss.audio.windows import Analysis
from isogloss.corpus.turns import read_rttm
from isogloss.voices.ranking import rank_voices
from isogloss.voices.windower import windower_for

Person = tuple[str, np.ndarray]  # a dialect, and up to 30 s of speech
HOP = RATE // 100


def in_parallel(work: Callable, items: Iterable) -> list:
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        return list(pool.map(work, items))


def levelled(samples: np.ndarray) -> np.ndarray:
    return (0.05 * samples / samples.std()).astype(np.float32)


def people_of(corpus: isogloss.Corpus) -> list[Person]:
    """The speakers who have 15 s, in a random order."""
    sounds = defaultdict(list)
    for u in corpus:
        if sum(map(len, sounds[u.dialect, u.speaker])) < 30 * RATE:
            sounds[u.dialect, u.speaker].append(levelled(decode(u.path)))
    found = [(dialect, np.concatenate(own)[: 30 * RATE]) for (dialect, _), own in sounds.items()]
    found = [person for person in found if len(person[1]) >= 15 * RATE]
    return [found[i] for i in np.random.default_rng(0).permutation(len(found))]


def pairs(people: list[Person], count: int) -> list[tuple[int, np.ndarray, np.ndarray]]:
    """A seed, someone's speech, and that of someone of another dialect."""
    others = (
        next(x for d, x in people[i:] + people if d != own) for i, (own, _) in enumerate(people)
    )
    return [
        (i, x, other) for i, ((_, x), other) in enumerate(zip(people[:count], others, strict=False))
    ]


def interview(main: np.ndarray, other: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Turns of 2 to 10 s, a third of the time the other's; and which samples are the main one's."""
    random, left = np.random.default_rng(seed), [main, other[: len(main) // 2]]
    turns, who = [], int(random.integers(2))
    while len(left[0]) or len(left[1]):
        size = round(RATE * (2 + 8 * random.random() ** (1, 7)[who]))
        size = size if len(left[who]) - size >= 2 * RATE else len(left[who])
        turns.append((left[who][:size], np.full(size, who == 0)))
        left[who], who = left[who][size:], 1 - who
    samples, is_main = map(np.concatenate, zip(*turns, strict=True))
    return samples, is_main


def through_one_channel(samples: np.ndarray, seed: int) -> np.ndarray:
    """A room, noise 25 dB down, and a telephone's band."""
    random = np.random.default_rng(seed)
    room = random.standard_normal(RATE // 4) * np.logspace(0, -3, RATE // 4)
    heard = signal.fftconvolve(samples, np.r_[1, 0.3 * room / np.linalg.norm(room)])[: len(samples)]
    heard += random.standard_normal(len(heard)) * heard.std() * 10 ** (-25 / 20)
    return signal.sosfilt(signal.butter(4, [300, 3400], "band", fs=RATE, output="sos"), heard)


def change(alone: isogloss.Result, result: isogloss.Result) -> float:
    """In the probability of the dialect that the speech gets alone."""
    best = next(iter(alone.probabilities))
    return (result.probabilities or {}).get(best, 0) - alone.probabilities[best]


def describe(changes: Iterable[float]) -> str:
    changes = np.array(list(changes))
    return (
        f"change in probability: mean {changes.mean():+.3f}, median size "
        f"{np.median(abs(changes)):.3f}, within 0.05 in {np.mean(abs(changes) <= 0.05):.0%}"
    )


def interviews(model: isogloss.Model, people: list[Person], count: int) -> None:
    for title, channel in (("Spliced", lambda x, _: x), ("One channel", through_one_channel)):

        def run(pair: tuple, channel: Callable = channel) -> tuple:
            seed, main, other = pair
            samples, is_main = interview(main, other, seed)
            samples = channel(samples, seed)
            alone, result = (model.identify(x, RATE, jobs=1) for x in (samples[is_main], samples))
            return change(alone, result), bool(result.voices)

        changes, both = zip(*in_parallel(run, pairs(people, count)), strict=True)
        print(
            f"{title}, {len(both)} interviews: two voices in {np.mean(both):.0%};",
            describe(changes),
        )


def single_voices(model: isogloss.Model, corpus: isogloss.Corpus, people: list[Person]) -> None:
    def several(samples: np.ndarray) -> bool:
        return len(who_speaks(samples, model.analysis)[1]) > 1

    split = in_parallel(lambda u: several(decode(u.path)), list(corpus)[:400])
    joined = in_parallel(several, (x for _, x in people))
    print(
        f"A second voice in {sum(split)} of {len(split)} recordings of one speaker, and in "
        f"{sum(joined)} of {len(joined)} speakers' recordings joined"
    )


def who_speaks(samples: np.ndarray, analysis: Analysis) -> tuple[np.ndarray, list[int]]:
    """Each hop's voice, or -1; and the voices that a result would list."""
    windower, voices = windower_for(analysis), np.full(len(samples) // HOP + 1, -1)
    windows, seconds = (
        list(windower.run(Samples(samples, RATE).read(analysis.rate))),
        defaultdict(float),
    )
    for window in windows:
        voices[window.positions] = voice = windower.end().voice_of(window.voice)
        seconds[voice] += window.speech_seconds
    return voices, rank_voices(seconds)


def meetings(folder: Path) -> None:
    """Diarisation error with no collar, where at most one person speaks."""
    errors = np.zeros(4)
    for name, turns in read_rttm(folder / "turns.rttm").items():
        found, listed = who_speaks(
            decode(str(folder / f"{name}.flac")), Analysis(RATE, 10, "neural")
        )
        truth, talking = np.full(len(found), -1), np.zeros(len(found), bool)
        for number, spans in enumerate(turns.values()):
            for start, end in spans:
                truth[round(100 * start) : round(100 * end)] = number
        for fields in map(str.split, (folder / "turns.rttm").read_text("utf-8").splitlines()):
            start, duration = map(float, fields[3:5])
            talking[round(100 * start) : round(100 * (start + duration))] |= fields[1] == name
        scored = (truth >= 0) | ~talking
        table = np.zeros((len(turns) + 1, found.max() + 2))
        np.add.at(table, (truth[scored] + 1, found[scored] + 1), 1)
        matched = table[1:, 1:][linear_sum_assignment(table[1:, 1:], maximize=True)].sum()
        errors += [
            table[1:].sum(),
            table[1:, 0].sum(),
            table[0, 1:].sum(),
            table[1:, 1:].sum() - matched,
        ]
        print(
            f"  {name}: {len(listed)} voices for {sum(table[1:].sum(axis=1) >= 150)} who say 1.5 s"
        )
    missed, false, confused = errors[1:] / errors[0]
    print(
        f"Meetings: diarisation error {missed + false + confused:.1%} ({missed:.1%} missed, "
        f"{false:.1%} false, {confused:.1%} confused)"
    )


def echoes(model: isogloss.Model, people: list[Person], count: int) -> None:
    def run(pair: tuple) -> tuple:
        seed, caller, agent = pair
        random = np.random.default_rng(seed)
        samples, is_caller = interview(caller, agent, seed)
        far = samples * ~is_caller
        if seed % 2:  # the agent starts each turn a second early
            far = np.roll(far, -RATE)
        near = samples * is_caller + random.normal(0, 2e-4, len(far))
        echo = signal.sosfilt(signal.butter(2, [200, 3400], "band", fs=RATE, output="sos"), far)
        delay = random.integers(RATE // 5 + 1)
        echo = np.pad(echo * 0.1 * far.std() / echo.std(), (delay, 0))[: len(far)]
        alone = model.identify(near, RATE, jobs=1)
        stream = model.stream(RATE, side=0)
        stream.push(call := np.c_[near + echo, far])
        results = model.identify(call, RATE, channel=0, jobs=1), stream.finish()
        return *(change(alone, x) for x in results), change(
            alone, model.identify(call[:, 0], RATE, jobs=1)
        )

    rows = zip(*in_parallel(run, pairs(people, count)), strict=True)
    for title, changes in zip(("as a file", "live", "without the other side"), rows, strict=True):
        print(f"Echo 20 dB down, {len(changes)} calls, {title}: {describe(changes)}")


def music(model: isogloss.Model, people: list[Person], folder: Path) -> None:
    pieces = [levelled(decode(str(path))) for path in sorted(folder.iterdir())]
    cuts = [x[i : i + 8 * RATE] for x in pieces for i in range(0, len(x), 8 * RATE)]
    named = [model.identify(x, RATE).dialect for x in pieces + cuts]
    print(f"Music and its 8 s cuts given a dialect: {sum(map(bool, named))} of {len(named)}")

    def run(seed: int) -> bool | None:
        random, clip = np.random.default_rng(seed), people[seed % len(people)][1]
        clip, piece = clip[seed // len(people) * 4 * RATE :][: 4 * RATE], pieces[seed % len(pieces)]
        before = np.resize(np.roll(piece, -random.integers(len(piece))), 8 * RATE)
        alone, after = (model.identify(x, RATE, jobs=1) for x in (clip, np.r_[before, clip]))
        return alone.dialect and after.dialect == alone.dialect

    kept = [x for x in in_parallel(run, range(min(120, 3 * len(people)))) if x is not None]
    print(f"4 s clips that keep their answer after 8 s of music: {sum(kept)} of {len(kept)}")


def fake_towns(model: isogloss.Model, people: list[Person]) -> None:
    """One dialect split at random, each half with an interviewer of its own."""
    dialect = max({d for d, _ in people}, key=[d for d, _ in people].count)
    own = [x for d, x in people if d == dialect][:60]
    interviewers = sorted((x for d, x in people if d != dialect), key=len)[-2:]
    with tempfile.TemporaryDirectory() as folder:
        rows = []
        for i, speech in enumerate(own):
            questions = np.roll(interviewers[i % 2], -i * RATE)
            path = write_wav(Path(folder, f"{i}.wav"), interview(speech, questions, i)[0])
            rows.append(isogloss.Utterance(str(i), str(path), f"town {i % 2}", str(i)))
        manifest = write_manifest(Path(folder, "towns.csv"), rows)
        for voices in ("mix", "main"):
            found = isogloss.train(manifest, voices=voices, audit=False).record.held_out
            print(
                f"Fake towns, {len(rows)} speakers, voices={voices}:",
                found.metrics["balanced_accuracy"],
            )
        print(isogloss.audit(manifest)["recurring_voice"].items)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--music", type=Path, help="A folder of pieces of music.")
    parser.add_argument("--meetings", type=Path, help="A folder of FLAC files, with turns.rttm.")
    parser.add_argument("--towns", type=Path, help="A corpus to make two fake towns from.")
    parser.add_argument("--count", type=int, default=60, help="Interviews, and twice the calls.")
    arguments = parser.parse_args()
    model, corpus = isogloss.load_model(arguments.model), isogloss.load_corpus(arguments.corpus)
    people = people_of(corpus)
    if arguments.meetings:
        meetings(arguments.meetings)
    if arguments.music:
        music(model, people, arguments.music)
    if arguments.count:
        single_voices(model, corpus, people)
        interviews(model, people, arguments.count)
        echoes(model, people, arguments.count // 2)
    if arguments.towns:
        fake_towns(model, people_of(isogloss.load_corpus(arguments.towns)))
