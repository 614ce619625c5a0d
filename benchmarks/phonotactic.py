"""N-gram supervectors beside scikit-learn, and the BUT runtime beside a matrix product."""

import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from common import best_time, matrix_rate, speech
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import isogloss
from isogloss.audio.windows import Analysis, Windower
from isogloss.estimators import NgramSupervector, SupervectorSVC
from isogloss.frontends.but import But, ButOptions
from isogloss.frontends.but.folder import read_folder
from isogloss.runtime.workers import one_blas_thread

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import token_data

_WORDS = {"token_pattern": r"\S+", "lowercase": False}


def _plain_lines(folder: Path, stream: str) -> tuple[list[str], list[str]]:
    rows = [
        (line.partition(" ")[2], path.stem)
        for path in sorted(folder.glob(f"*.{stream}"))
        for line in path.read_text().splitlines()
    ]
    return [text for text, _ in rows], [label for _, label in rows]


def _ours(folder: Path, stream: str, **options: object) -> None:
    corpus = isogloss.load_corpus(folder)
    texts, labels = [u.stream(stream).text for u in corpus], [u.dialect for u in corpus]
    make_pipeline(NgramSupervector(**options), SupervectorSVC(C=0.3)).fit(texts, labels)


def _tf_idf(folder: Path, stream: str, order: int) -> None:
    vectoriser = TfidfVectorizer(ngram_range=(1, order), sublinear_tf=True, **_WORDS)
    svm = LinearSVC(C=0.3, class_weight="balanced")
    make_pipeline(vectoriser, svm).fit(*_plain_lines(folder, stream))


def _dense(folder: Path) -> None:
    """The paper's sigmoid with ad-mvn, written as it reads, in float32."""
    texts, labels = _plain_lines(folder, "phones")
    counter = CountVectorizer(ngram_range=(1, 3), dtype=np.float32, **_WORDS)
    counts = counter.fit_transform(texts)
    orders = np.char.count(counter.get_feature_names_out().astype(str), " ")
    totals = counts @ np.eye(3, dtype=np.float32)[orders]
    kept = np.argsort(-np.ravel(counts.sum(axis=0)))[: round(0.3 * len(orders))]
    x = counts[:, kept].toarray() / np.maximum(totals, 1)[:, orders[kept]]
    x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(0.16 * x.var(axis=1, keepdims=True) + 1e-30)
    x = 1 / (1 + np.exp(-x))
    amounts = totals.sum(axis=1, keepdims=True)
    x = (x - x[amounts[:, 0] > 0].mean(axis=0)) * (amounts / (amounts + 100))
    x /= np.sqrt((x**2).sum(axis=1).mean())
    LinearSVC(C=0.3, class_weight="balanced").fit(x, labels)


def _peak(work) -> float:
    """Of NumPy and Numba arrays. It leaves out LIBLINEAR's own copy, which favours the peer."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


@one_blas_thread()
def ngrams(folder: Path, corpus: Path | None = None) -> None:
    """From token files to a trained SVM, on one core."""
    corpus = corpus or token_data.write_token_files(folder / "tokens", 12_000)
    for stream, order in (("phones", 3), ("phones", 4), ("words", 2)):
        ours = best_time(partial(_ours, corpus, stream, order=order), 2)
        peer = best_time(partial(_tf_idf, corpus, stream, order), 1, warm=False)
        print(f"tf-idf, {stream} to order {order}: {ours:.2f} s, {peer / ours:.1f}x scikit-learn")
    paper = {"squash": "sigmoid", "norm": "ad-mvn", "reduction": 0.7, "relevance": 100}
    works = partial(_ours, corpus, "phones", order=3, **paper), partial(_dense, corpus)
    ours, peer = best_time(works[0], 2), best_time(works[1], 1, warm=False)
    small, large = map(_peak, works)
    print(
        f"sigmoid/ad-mvn: {ours:.2f} s, {peer / ours:.1f}x the dense way; "
        f"{small:.0f} MB, {small / large:.2f} of its {large:.0f} MB"
    )


@one_blas_thread()
def but(folder: Path, model: Path | None = None) -> None:
    """From windows of samples to phones, on one core. By default, random weights of HU's shape."""
    units = [f"p{i}" for i in range(61)]
    path = model or token_data.write_but(folder / "but", units=units, hidden=1500)
    windows = list(Windower(Analysis(8000)).run([speech(240)[::2].copy()]))
    seconds = sum(len(window.speech) for window in windows) / 100
    flops = 200 * sum(n.hidden.size + n.output.size for n in read_folder(path).networks)
    rates = {}
    # Random weights give flat posteriors, whose soft counts say nothing about real ones.
    settings = [("exact", False), ("int8", False)]
    if model:
        settings.append(("int8", True))
    for precision, soft in settings:
        front_end = But(ButOptions(str(path), precision, soft))
        front_end.prepare("cpu")
        work = front_end.extract if soft else front_end.recognise
        rates[precision, soft] = seconds / best_time(lambda w=work: list(map(w, windows)), 3)
    exact = rates["exact", False]
    share = exact * flops / matrix_rate()
    print(f"BUT, exact: {exact:.0f} times real time, {share:.0%} of the matrix product")
    for (precision, soft), rate in list(rates.items())[1:]:
        name = precision + ", soft counts" * soft
        print(f"BUT, {name}: {rate:.0f} times real time, {rate / exact:.1f}x exact")
