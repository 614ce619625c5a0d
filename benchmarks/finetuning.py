"""Fine-tuning beside the frozen system and the standard recipe, on one checkpoint and fold.

The standard recipe is WhisperForAudioClassification, trained end to end on windows of their true
length. Its learning rate, its epochs and its temperature are chosen on the second fold's speakers.
All three are tested on the first fold, and on any other corpus with each speaker counting once.
The encoder and the scores stay in WORK, so the systems can be run one at a time and still compared.
"""

import argparse
import copy
import time
from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pooling
import torch
import transformers
from common import RATE, decode
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from transformers import (
    WhisperFeatureExtractor,
    WhisperForAudioClassification,
    get_linear_schedule_with_warmup,
)

import isogloss
from isogloss.evaluation.testset import make_trials
from isogloss.stats import metrics
from isogloss.stats.trials import Trials

BATCH, WINDOW = 16, 10  # windows, seconds


class Tested(NamedTuple):
    ids: Sequence[str]
    trials: Trials


class StandardRecipe:
    def __init__(self, checkpoint: str, labels: tuple[str, ...], device: str) -> None:
        self.checkpoint, self.labels, self.device = checkpoint, labels, device
        self.features = WhisperFeatureExtractor.from_pretrained(checkpoint)
        self.scale = 1.0

    def windows(self, utterance: isogloss.Utterance) -> list[torch.Tensor]:
        """Spectrograms (bands, hops) of about ten seconds each, with an even number of hops."""
        samples = decode(utterance.path)
        pieces = np.array_split(samples, max(1, round(len(samples) / RATE / WINDOW)))
        mels = (
            self.features(x, sampling_rate=RATE, padding=False).input_features[0] for x in pieces
        )
        return [torch.from_numpy(mel[:, : mel.shape[1] // 2 * 2]) for mel in mels]

    def logits(self, mels: list[torch.Tensor]) -> torch.Tensor:
        """Of a batch cut to its shortest window, as the table of positions then has to be."""
        hops, encoder = min(mel.shape[1] for mel in mels), self.model.encoder
        encoder.config.max_source_positions = hops // 2
        encoder.embed_positions = torch.nn.Embedding.from_pretrained(self.positions[: hops // 2])
        batch = torch.stack([mel[:, :hops] for mel in mels]).to(self.device)
        with torch.autocast(self.device, torch.bfloat16, enabled=self.device == "cuda"):
            return self.model(batch).logits.float()

    @torch.no_grad()
    def scores(self, recordings: list[list[torch.Tensor]]) -> np.ndarray:
        self.model.eval()
        rows = [torch.cat([self.logits([x]) for x in own]).mean(0).cpu() for own in recordings]
        return np.array(rows, float)

    def epochs(self, windows: list[torch.Tensor], truth: np.ndarray, rate: float, count: int):
        """Trains afresh, and yields after each epoch. Dialects are drawn equally often."""
        torch.manual_seed(0)
        self.model = WhisperForAudioClassification.from_pretrained(
            self.checkpoint, num_labels=len(self.labels), dtype=torch.float32
        ).to(self.device)
        self.positions = self.model.encoder.embed_positions.weight.detach()
        steps = count * -(-len(windows) // BATCH)
        optimiser = torch.optim.AdamW(self.model.parameters(), rate)
        schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
        random, chances = np.random.default_rng(0), 1 / np.bincount(truth)[truth]
        for _ in range(count):
            self.model.train()
            drawn = random.choice(len(windows), len(windows), p=chances / chances.sum())
            batches = list(batched(sorted(drawn, key=lambda i: windows[i].shape[1]), BATCH))
            for rows in (list(batches[i]) for i in random.permutation(len(batches))):
                wanted = torch.from_numpy(truth[rows]).to(self.device)
                logits = self.logits([windows[i] for i in rows])
                torch.nn.functional.cross_entropy(logits, wanted, label_smoothing=0.1).backward()
                torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
            yield

    def fit(self, training: list, held_out: list, rates: list[float], epochs: int) -> None:
        pairs = [(x, self.labels.index(u.dialect)) for u in training for x in self.windows(u)]
        windows, truth = [x for x, _ in pairs], np.array([k for _, k in pairs])
        checked = list(map(self.windows, held_out))
        wanted = np.array([self.labels.index(u.dialect) for u in held_out])
        least = np.inf
        for rate in rates:
            for epoch, _ in enumerate(self.epochs(windows, truth, rate, epochs), 1):
                found = minimize_scalar(
                    lambda scale, x: metrics.plain(metrics.cllr, scale * x, wanted),
                    bounds=(0.01, 10),
                    args=(self.scores(checked),),
                )
                print(f"Rate {rate:g}, epoch {epoch}: held-out Cllr {found.fun:.3f}", flush=True)
                if found.fun < least:
                    least, self.scale, best = found.fun, found.x, copy.deepcopy(self.model)
        self.model = best

    def test(self, rows: list, per_speaker: bool) -> Tested:
        likelihoods = log_softmax(self.scale * self.scores(list(map(self.windows, rows))), axis=1)
        none = np.zeros(len(rows))
        trials = make_trials(rows, self.labels, likelihoods, none, none > 0, per_speaker)
        return Tested([u.id for u in rows], trials)


def some_speakers(rows: list, share: float) -> list:
    """The rows of that share of each dialect's speakers."""
    kept = set()
    for dialect in {u.dialect for u in rows}:
        speakers = sorted({u.speaker for u in rows if u.dialect == dialect})
        kept.update(np.random.default_rng(0).permutation(speakers)[: round(share * len(speakers))])
    return [u for u in rows if u.speaker in kept]


def standard(given: argparse.Namespace, training: list, tests: list) -> tuple[str, str, list]:
    """Its seconds of training, its own estimate, and how it did on each of the `tests`."""
    transformers.logging.set_verbosity_error()  # or it lists the decoder's weights
    start, second = time.perf_counter(), min(u.fold for u in training)
    recipe = StandardRecipe(given.base, given.corpus.labels, given.device)
    parts = ([u for u in training if (u.fold == second) == x] for x in (False, True))
    recipe.fit(*parts, given.rates, given.epochs)
    return f"{time.perf_counter() - start:.0f}", "", [recipe.test(*test) for test in tests]


def frozen(
    given: argparse.Namespace, training: list, tests: list, encoder: Path | None = None
) -> tuple[str, str, list]:
    start, on = time.perf_counter(), {"device": given.device}
    system = f"encoder:model={encoder or given.base}"
    model = isogloss.train(training, system, audit=False, other=False, **on)
    seconds = time.perf_counter() - start
    estimate = pooling.with_interval(model.record.held_out.metrics["balanced_accuracy"])
    done = (isogloss.evaluate(model, rows, per_speaker=x, **on) for rows, x in tests)
    return (
        f"{seconds:.0f}",
        estimate,
        [Tested([u.id for u in x.utterances], x.trials) for x in done],
    )


def finetuned(given: argparse.Namespace, training: list, tests: list) -> tuple[str, str, list]:
    start, folder = time.perf_counter(), given.work / "encoder"
    options = {"base": given.base, "epochs": given.epochs, "device": given.device}
    print(*isogloss.finetune(training, folder, **options).rounds, sep="\n", flush=True)
    tuning = time.perf_counter() - start
    seconds, estimate, tested = frozen(given, training, tests, folder)
    return f"{tuning:.0f} + {seconds}", estimate, tested


def paired(first: Path, second: Path) -> tuple[Trials, Trials]:
    """The saved trials of the recordings that both have. Ours skip some, such as copies."""
    saved = [dict(np.load(file)) for file in (first, second)]
    _, *rows = np.intersect1d(*(own.pop("ids") for own in saved), return_indices=True)
    a, b = (Trials(**own).select(kept) for own, kept in zip(saved, rows, strict=True))
    return a, b._replace(speakers=a.speakers)  # each numbered them in its own order


SYSTEMS = {"frozen": frozen, "finetuned": finetuned, "standard": standard}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=isogloss.load_corpus, help="with a fold column")
    parser.add_argument("work", type=Path, help="a folder for this corpus and share")
    parser.add_argument("names", nargs="*", default=list(SYSTEMS), help=", ".join(SYSTEMS))
    parser.add_argument("--base", default="openai/whisper-tiny")
    parser.add_argument("--other", type=isogloss.load_corpus, help="a corpus to test transfer on")
    parser.add_argument("--share", type=float, default=1.0, help="of the training speakers")
    parser.add_argument("--epochs", type=int, default=5, help="at most")
    parser.add_argument("--rates", type=float, nargs="+", default=[3e-5, 1e-4])
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    given = parser.parse_intermixed_args()
    given.work.mkdir(parents=True, exist_ok=True)
    first = min(u.fold for u in given.corpus)
    training = some_speakers([u for u in given.corpus if u.fold != first], given.share)
    tests = [([u for u in given.corpus if u.fold == first], False)]
    tests += [(list(given.other), True)] if given.other else []
    transfer = ["Transfer, %", "Its Cllr"] if given.other else []
    pooling.header("System", "Training, s", "Its estimate, %", "Test, %", "Cllr", *transfer)
    for name in given.names:
        seconds, estimate, tested = SYSTEMS[name](given, training, tests)
        figures = (f(own.trials) for own in tested for f in (pooling.accuracy, pooling.bits))
        pooling.row(name, seconds, estimate, *figures)
        np.savez(given.work / name, ids=tested[0].ids, **tested[0].trials._asdict())
    done = {path.stem: path for path in given.work.glob("*.npz")}
    for ours, theirs in ("finetuned", "frozen"), ("finetuned", "standard"), ("frozen", "standard"):
        if ours in done and theirs in done:
            print(f"\n{ours} over {theirs}: {pooling.lead(*paired(done[ours], done[theirs]))}")
