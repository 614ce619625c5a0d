"""Every command and its library call, cold and cached, and shapes that nothing was tuned for."""

from functools import partial
from pathlib import Path

from common import best_time, measured, speech, write_corpus, write_wav

import isogloss
from isogloss.runtime.cache import evict

TINY = "encoder:model=openai/whisper-tiny"


def _row(name: str, arguments: tuple, call=None, cached: bool = True) -> None:
    evict(0)
    cold, peak = measured(*arguments)
    again = f"{measured(*arguments)[0]:.1f}" if cached else ""
    library = f"{best_time(call, 1, warm=False):.1f}" if call else ""
    print(f"| {name} | {cold:.1f} | {again} | {library} | {peak:,.0f} |", flush=True)


def _header(title: str) -> None:
    print(
        f"| {title} | Cold, s | Cached, s | Library, cached, s | Peak, MB |\n|---|---|---|---|---|"
    )


def commands(folder: Path) -> None:
    """With whisper-tiny, so that the encoder does not hide everything else."""
    for clips, seconds in ((240, 2.5), (720, 10)):
        corpus = write_corpus(folder / f"a{clips}-", clips, seconds)
        test = write_corpus(folder / f"b{clips}-", clips // 3, seconds + 0.01)
        path, out = folder / "model", folder / "out"
        model = isogloss.train(corpus, TINY)
        _header(f"{clips * seconds / 60:.0f} minutes to train on, and a third of that to test")
        _row(
            "train",
            ("train", corpus, "-o", path, "--system", TINY),
            partial(isogloss.train, corpus, TINY),
        )
        _row(
            "identify",
            ("identify", path, test),
            lambda m=model, t=test: list(isogloss.identify(m, t)),
            False,
        )
        _row(
            "identify --timeline",
            ("identify", path, test, "--timeline"),
            lambda m=model, t=test: list(isogloss.identify(m, t, timeline=True)),
            False,
        )
        _row(
            "evaluate --report",
            ("evaluate", path, test, "--report", out),
            lambda m=model, t=test, o=out: isogloss.write_report(isogloss.evaluate(m, t), o),
        )
        _row("adapt", ("adapt", path, test, "-o", out), partial(isogloss.adapt, model, test))
        _row(
            "explain",
            ("explain", path, test, "-o", folder / "pages"),
            lambda m=model, t=test: isogloss.write_explanation(
                isogloss.explain(m, t), folder / "pages"
            ),
        )
        _row(
            "compare, gmm-svm",
            ("compare", corpus, "--system", "gmm-svm", "--folds", 3),
            partial(isogloss.compare, corpus, "gmm-svm", folds=3),
        )
        _row("audit", ("audit", corpus), partial(isogloss.audit, corpus))
        _row(
            "phones, units of cepstra",
            ("phones", test, "--tokens", "units,frames=mfcc"),
            lambda t=test: list(isogloss.transcribe(t, "units,frames=mfcc")),
        )
        _row("info", ("info", path), partial(isogloss.load_model, path), False)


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
