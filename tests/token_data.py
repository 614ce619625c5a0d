"""Token corpora with known differences, a small BUT model, and the paper's dense formulas."""

from collections import Counter
from itertools import combinations

import numpy as np

PHONES = list("aAbdeiklmnorstu")
COLUMNS = {
    "log/train": {"squash": "log", "prior": "train"},
    "log/uniform": {"squash": "log", "prior": "uniform"},
    "hard-limit": {"squash": "hard-limit"},
    "sigmoid/train": {"squash": "sigmoid", "prior": "train"},
    "sigmoid/none": {"squash": "sigmoid"},
    "sigmoid/wd-mvn": {"squash": "sigmoid", "norm": "wd-mvn"},
    "sigmoid/ad-mvn": {"squash": "sigmoid", "norm": "ad-mvn"},
}


def strings(count, dialects=3, seed=0, length=(40, 120), contrast=0.6):
    """From a Markov chain for each dialect. The chains are the same for every seed."""
    size, fixed, random = len(PHONES), np.random.default_rng(9), np.random.default_rng(seed)
    logits = fixed.normal(size=(size, size)) + contrast * fixed.normal(size=(dialects, size, size))
    chains = np.cumsum(np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True), axis=2)
    truth, texts = np.arange(count) % dialects, []
    for k in truth:
        path = [0]
        for draw in random.random(random.integers(*length)):
            path.append(min(size - 1, chains[k, path[-1]].searchsorted(draw)))
        texts.append(" ".join(PHONES[i] for i in path[1:]))
    return texts, truth


def write_token_files(folder, count=60, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    texts, truth = strings(count, seed=seed)
    for k, label in enumerate(("EGY", "GLF", "NOR")):
        lines = [(f"s{seed}u{i}", texts[i]) for i in np.flatnonzero(truth == k)]
        (folder / f"{label}.phones").write_text("".join(f"{i} {x}\n" for i, x in lines))
        words = [(i, x.replace(" ", "").replace("a", " ")) for i, x in lines]
        (folder / f"{label}.words").write_text("".join(f"{i} {x}\n" for i, x in words))
    return folder


def ngrams(text, order):
    words = text.split()
    return Counter(
        tuple(words[i : i + n]) for n in range(1, order + 1) for i in range(len(words) - n + 1)
    )


def merits(texts, truth, order, select):
    bags = [ngrams(text, order) for text in texts]
    if select == "frequency":
        return sum(bags, Counter())
    pooled = [
        sum((b for b, t in zip(bags, truth, strict=True) if t == k), Counter()) for k in set(truth)
    ]
    rates = []
    for bag in pooled:
        totals = {n: sum(c for g, c in bag.items() if len(g) == n) for n in range(1, order + 1)}
        rates.append(Counter({g: c / totals[len(g)] for g, c in bag.items()}))
    return {
        g: sum(abs(a[g] - b[g]) for a, b in combinations(rates, 2)) for g in set().union(*pooled)
    }


def dense(
    train, test, kept, order, squash, prior="none", norm="none", alpha=0.16, floor=None, relevance=0
):
    """Both sets' MAP-adapted supervectors less the background, with a column for each of `kept`."""
    bags = [ngrams(text, order) for text in train + test]
    counts = np.array([[bag[g] for g in kept] for bag in bags], float)
    totals = np.array(
        [[sum(c for g, c in b.items() if len(g) == n + 1) for n in range(order)] for b in bags]
    )
    lengths = np.array([len(g) for g in kept])
    training = (np.arange(len(bags)) < len(train)) & (totals[:, 0] > 0)
    x = counts / np.maximum(totals[:, lengths - 1], 1)
    if prior == "train":
        x /= np.sqrt(counts[training].sum(axis=0) / totals[training].sum(axis=0)[lengths - 1])
    if prior == "uniform":
        x /= np.sqrt(1 / len(set(" ".join(train).split())) ** lengths)
    if norm == "wd-mvn":
        x = (x - x[training].mean(axis=0)) / x[training].std(axis=0)
    if norm == "ad-mvn":
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(
            alpha * x.var(axis=1, keepdims=True) + 1e-40
        )
    if squash == "log":
        x = np.log(np.maximum(x, floor)) + 1 if floor else np.log(np.where(x > 0, x, 1 / np.e)) + 1
    if squash == "hard-limit":
        x = (counts > 0) * 1.0
    if squash == "sigmoid":
        x = 1 / (1 + np.exp(-x))
    background = x[training].mean(axis=0)
    n = totals.sum(axis=1, keepdims=True)
    share = n / np.maximum(n + relevance, 1)
    return np.split(share * x + (1 - share) * background - background, [len(train)])


def write_but(folder, seed=0, text=False, units=("a", "b", "c", "d", "int", "pau"), hidden=30):
    """A recogniser with random weights, whose sizes need padding in the binary format."""
    random, outputs = np.random.default_rng(seed), 3 * (len(units) + 1)
    for name in ("dicts", "windows", "weights", "norms"):
        (folder / name).mkdir(parents=True)
    (folder / "config").write_text(
        "[source]\nsample_freq=8000\n[melbanks]\nnbanks=15\nlower_freq=64\nhigher_freq=4000\n"
        "vector_size=200 # samples\nvector_step=80\n[decoder]\nwpenalty=-1\n"
        "[offlinenorm]\nsent_mean_norm=true\n[dirs]\ntmp=$C/tmp%\n"
    )
    (folder / "dicts/phonemes").write_text("\n".join(units))
    for i, half in enumerate((np.hamming(31)[:16], np.hamming(31)[15:])):
        (folder / f"windows/band{i}.window").write_text(" ".join(map(str, half)))
    for name, inputs in (("band0", 165), ("band1", 165), ("merger", 2 * outputs)):
        shapes = [(hidden, inputs), (outputs, hidden), (hidden,), (outputs,), (inputs,), (inputs,)]
        blocks = [random.normal(0, 0.5, shape).astype("<f4") for shape in shapes]
        # Without saturation or a standing favourite, so that every unit gets its turn.
        blocks[0] -= blocks[0].mean(axis=1, keepdims=True)
        blocks[1] = 3 * (blocks[1] - blocks[1].mean(axis=1, keepdims=True))
        blocks[5] = np.abs(blocks[5]) / 20 + np.float32(0.1)
        if text:
            for path, own in (
                (f"weights/{name}.weights", blocks[:4]),
                (f"norms/{name}.norms", blocks[4:]),
            ):
                lines = [x for b in own for x in (f"vec {b.size}", *map(str, b.ravel()))]
                (folder / path).write_text("\n".join([*lines, "0.0"]))
        else:
            padded = [np.pad(b, [(0, -size % 4) for size in b.shape]).tobytes() for b in blocks]
            head = np.array([2, inputs, hidden, outputs], "<i4").tobytes()
            (folder / f"weights/{name}.nbin").write_bytes(head + b"".join(padded))
    return folder
