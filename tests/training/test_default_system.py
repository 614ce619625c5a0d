"""The encoder system, on whisper-tiny and synthetic speech."""

import numpy as np
import pytest
from helpers import decode, write_audio
from scipy.signal import butter, sosfilt

import isogloss
from isogloss import CorpusError


def speakers_of(corpus, counts):
    kept = set()
    for label, count in zip(corpus.labels, counts, strict=False):
        kept.update(sorted({u.speaker for u in corpus if u.dialect == label})[:count])
    return [u for u in corpus if u.speaker in kept]


def test_it_is_accurate_and_refuses_few(encoder_model, held_out):
    evaluation = isogloss.evaluate(encoder_model, held_out)
    assert evaluation.balanced_accuracy > 0.85
    assert evaluation.cllr < 0.5
    assert evaluation.figures.refused <= 0.03


def test_five_speakers_a_dialect(corpus, tiny):
    train = speakers_of(corpus, [5] * 4)
    model = isogloss.train(train, f"encoder:model={tiny}")
    evaluation = isogloss.evaluate(model, set(corpus) - set(train))
    assert evaluation.balanced_accuracy > 0.7
    assert evaluation.cllr < 1
    assert evaluation.figures.refused <= 0.05


def test_a_dialect_with_a_twelfth_of_the_recordings_is_still_found(corpus, tiny):
    rare = [u for u in speakers_of(corpus, [0, 3]) if u.id.endswith("0")]
    train = speakers_of(corpus, [9]) + rare
    test = [u for u in speakers_of(corpus, [12, 12]) if u.speaker not in {t.speaker for t in train}]
    evaluation = isogloss.evaluate(isogloss.train(train, f"encoder:model={tiny}"), test)
    assert min(recall.value for recall in evaluation.figures.recall.values()) > 0.6
    assert evaluation.cllr < 0.8


@pytest.fixture(scope="module")
def muffled(held_out, tmp_path_factory):
    """The held-out speakers through a channel far worse than any in training."""
    folder, random = tmp_path_factory.mktemp("muffled"), np.random.default_rng(0)
    rows = []
    for u in held_out:
        samples = sosfilt(
            butter(6, [500, 1800], "bandpass", fs=16_000, output="sos"), decode(u.path)
        )
        samples += random.normal(0, 0.1 * samples.std(), len(samples))
        rows.append(u._replace(path=str(write_audio(folder / f"{u.id}.wav", samples))))
    return isogloss.Corpus(rows)


def test_out_of_its_depth_it_is_less_sure(encoder_model, held_out, muffled):
    def sureness(corpus):
        return np.mean(
            [max(r.probabilities.values()) for r in isogloss.identify(encoder_model, corpus)]
        )

    assert sureness(muffled) < sureness(held_out) - 0.2
    assert isogloss.evaluate(encoder_model, muffled).cllr < 2


@pytest.mark.parametrize("ignore_labels", [True, False])
def test_adapting_makes_new_conditions_known(encoder_model, muffled, tmp_path, ignore_labels):
    seen, unseen = muffled.split(test=0.34)
    isogloss.adapt(encoder_model, seen, ignore_labels=ignore_labels).save(tmp_path / "new")
    adapted = isogloss.load_model(tmp_path / "new")
    before, after = (isogloss.evaluate(model, unseen) for model in (encoder_model, adapted))
    assert after.figures.refused < 0.1
    assert after.cllr < before.cllr + 0.1
    assert adapted.record.adaptations[0].labelled == (0 if ignore_labels else len(seen))
    with pytest.raises(CorpusError, match="trained on"):
        isogloss.evaluate(adapted, seen)


def test_adapting_on_a_single_dialect_does_not_spread_it(encoder_model, held_out):
    one = [u for u in held_out if u.dialect == "caribbean"]
    adapted = isogloss.adapt(encoder_model, one, ignore_labels=True)
    assert adapted.record.adaptations[0].shares["caribbean"] > 0.9
    assert isogloss.evaluate(adapted, set(held_out) - set(one)).balanced_accuracy > 0.8


def test_adapting_refuses_what_it_cannot_use(model, held_out):
    with pytest.raises(CorpusError, match="cannot add one"):
        isogloss.adapt(model, [u._replace(dialect="welsh") for u in held_out])
    with pytest.raises(CorpusError, match="needs 5 recordings"):
        isogloss.adapt(model, held_out.utterances[:2])


def test_a_run_outside_the_training_conditions_is_told_once(
    encoder_model, held_out, muffled, caplog
):
    list(isogloss.identify(encoder_model, held_out))
    list(isogloss.identify(encoder_model, muffled.utterances[:3]))
    assert "isogloss adapt" not in caplog.text
    list(isogloss.identify(encoder_model, muffled))
    assert caplog.text.count("isogloss adapt") == 1
    assert "isogloss adapt" in "".join(isogloss.evaluate(encoder_model, muffled).notes)

    seen, unseen = muffled.split(test=0.34)
    adapted = isogloss.adapt(encoder_model, seen, ignore_labels=True)
    assert "isogloss adapt" not in "".join(isogloss.evaluate(adapted, unseen).notes)


def test_the_supervector_learns_the_dialect_and_not_its_microphone(
    training, held_out, tiny, tmp_path
):
    random = np.random.default_rng(0)

    def recorded(corpus, labels, noisy):
        """One dialect with a hiss and the other muffled."""
        rows = [u for u in corpus if u.dialect in labels]
        for u in rows:
            samples = decode(u.path)
            if u.dialect == noisy:
                samples += random.normal(0, 0.1 * samples.std(), len(samples))
            else:
                samples = sosfilt(butter(2, 2500, fs=16_000, output="sos"), samples)
            yield u._replace(path=str(write_audio(tmp_path / f"{u.id}.wav", samples)))

    def accuracies(labels):
        rows = list(recorded(training, labels, labels[0]))
        swapped = list(recorded(held_out, labels, labels[1]))
        for options in ("", ",invariance=0,pauses=true"):
            model = isogloss.train(rows, f"supervector:model={tiny}{options}", audit=False)
            yield isogloss.evaluate(model, swapped).balanced_accuracy

    # One pair has only 24 test clips, and the draw of the simulated copies moves several of them.
    pairs = training.labels[:2], training.labels[2:]
    default, plain = np.mean([list(accuracies(labels)) for labels in pairs], axis=0)
    assert default > 0.8
    assert default > plain + 0.2
