"""Every command and its library call, cold and cached, and shapes that nothing was tuned for."""

from functools import partial
from pathlib import Path

from common import best_time, measured, speech, write_corpus, write_wav

import isogloss
from isogloss.runtime.cache import evict

WHISPER = "openai/whisper-tiny"
TINY = f"encoder:model={WHISPER}"
PEERS = [str(Path(__file__).with_name("peers.py"))]


def _row(name: str, arguments: tuple, call=None, cached: bool = True, peer: tuple = ()) -> None:
    evict(0)
    cold, peak = measured(*arguments)
    again = f"{measured(*arguments)[0]:.1f}" if cached else ""
    library = f"{best_time(call, 1, warm=False):.1f}" if call else ""
    against = ""
    if peer:
        seconds, megabytes = measured(*peer, program=PEERS)
        against = f"{seconds / cold:.1f}x as fast, in {peak / megabytes:.2f} of its memory"
    print(f"| {name} | {cold:.1f} | {again} | {library} | {peak:,.0f} | {against} |", flush=True)


def _header(title: str) -> None:
    columns = [title, "Cold, s", "Cached, s", "Library, cached, s", "Peak, MB", "Against its peer"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def commands(folder: Path) -> None:
    """With whisper-tiny, so that the encoder does not hide everything else."""
    for clips, seconds in ((240, 2.5), (360, 10)):
        _header(f"{clips * seconds / 60:.0f} minutes to train on, and a third of that to test")
        corpus = write_corpus(folder / f"a{clips}-", clips, seconds)
        _commands(folder, corpus, write_corpus(folder / f"b{clips}-", clips // 3, seconds + 0.01))


def _commands(folder: Path, corpus: Path, test: Path) -> None:
    path, theirs, out, pages = (folder / name for name in ("model", "theirs", "out", "pages"))

    def identify(**options: object) -> None:
        list(isogloss.identify(model, test, **options))

    for name, system, peer in (("gmm", "gmm", "gmm"), ("encoder", TINY, WHISPER)):
        _row(
            f"train, {name}",
            ("train", corpus, "-o", path, "--system", system),
            partial(isogloss.train, corpus, system),
            peer=(peer, "train", corpus, theirs),
        )
        model = isogloss.load_model(path)
        answers = (peer, "identify", test, theirs)
        _row(f"identify, {name}", ("identify", path, test), identify, False, answers)
    timeline = partial(identify, timeline=True)
    _row("identify --timeline", ("identify", path, test, "--timeline"), timeline, False)
    _row(
        "evaluate --report",
        ("evaluate", path, test, "--report", out),
        lambda: isogloss.write_report(isogloss.evaluate(model, test), out),
        peer=(WHISPER, "evaluate", test, theirs),
    )
    adapted = folder / "adapted"
    _row("adapt", ("adapt", path, test, "-o", adapted), partial(isogloss.adapt, model, test))
    _row(
        "explain, without words",
        ("explain", path, test, "-o", pages, "--transcriber", "none"),
        lambda: isogloss.write_explanation(
            isogloss.explain(model, test, transcriber="none"), pages
        ),
    )
    vectors, bundle = folder / "vectors.csv", folder / "bundle"
    _row("embed", ("embed", path, test, "-o", vectors), partial(isogloss.embed, model, test))
    _row("bundle", ("bundle", path, "-o", bundle), partial(isogloss.bundle, model), False)
    _row("identify, a bundle", ("identify", bundle, test), cached=False)
    _row(
        "compare, gmm",
        ("compare", corpus, "--system", "gmm", "--folds", 3),
        partial(isogloss.compare, corpus, "gmm", folds=3),
        peer=("gmm", "compare", corpus, theirs),
    )
    _row("audit", ("audit", corpus), partial(isogloss.audit, corpus))
    _row(
        "phones, units of cepstra",
        ("phones", test, "--tokens", "units,frames=mfcc"),
        lambda: list(isogloss.transcribe(test, "units,frames=mfcc")),
    )
    _row("info, a corpus", ("info", corpus), partial(isogloss.load_corpus, corpus), False)
    _row("info, a model", ("info", path), partial(isogloss.load_model, path), False)


def shapes(folder: Path) -> None:
    _header("Shape")
    path, many = folder / "model", write_corpus(folder / "many", 1600, 3, dialects=20)
    wide = "gmm-ubm:mixtures=2048,sdc=true"
    _row(
        "2,048 x 56: train gmm-ubm on 1 h",
        ("train", write_corpus(folder / "hour", 360, 10), "-o", path, "--system", wide),
        cached=False,
    )
    _row(
        "20 dialects: train encoder on 80 min",
        ("train", many, "-o", path, "--system", TINY),
        cached=False,
    )
    clips = write_corpus(folder / "clips", 50_000, 1)
    _row(
        "50,000 clips of 1 s: train gmm-svm",
        ("train", clips, "-o", path, "--system", "gmm-svm"),
        cached=False,
    )
    _row("50,000 clips of 1 s: identify", ("identify", path, clips), cached=False)
    _row("50,000 clips of 1 s: audit", ("audit", clips), cached=False)
    long = write_wav(folder / "long.wav", speech(3 * 3600))
    _row(
        "One file of 3 h: identify --timeline with gmm-svm",
        ("identify", path, long, "--timeline"),
        cached=False,
    )
