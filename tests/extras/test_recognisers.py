"""The token sources that need an extra."""

from difflib import SequenceMatcher

import numpy as np
import pytest
from helpers import SPEECH, check_front_end, decode, parse_choice, windows

import isogloss

pytestmark = pytest.mark.extras
WAV2VEC = "facebook/wav2vec2-base-960h"


def front_end(source):
    pytest.importorskip(
        "pocketsphinx" if source == "sphinx" else "transformers", reason="needs an extra"
    )
    return parse_choice(f"prsvm:tokens={source}").parts[0].source()


@pytest.mark.parametrize("source", ["sphinx", WAV2VEC])
def test_contract_and_times(source, training):
    check_front_end(front_end(source), 8000)
    first, _, again = isogloss.transcribe([SPEECH, training[9], SPEECH], source, jobs=1)
    assert first[1:] == again[1:] and len(first.tokens) > 15  # nothing is remembered between files
    times = np.ravel(first.times)
    assert (np.diff(times) >= 0).all() and times[-1] <= len(decode(SPEECH)) / 16_000


def test_ctc_tokens_spell_what_transformers_decodes():
    front_end(WAV2VEC)
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(WAV2VEC)
    inputs = processor(
        windows(decode(SPEECH))[0].samples, sampling_rate=16_000, return_tensors="pt"
    )
    logits = transformers.AutoModelForCTC.from_pretrained(WAV2VEC)(**inputs).logits
    (found,) = isogloss.transcribe(SPEECH, WAV2VEC)
    assert "".join(found.tokens).replace("|", " ").strip() == processor.decode(
        logits[0].argmax(dim=1)
    )


def test_sphinx_hears_the_same_at_half_the_level_and_trains(training, tmp_path):
    recogniser = front_end("sphinx")
    (window,) = windows(decode(SPEECH))
    loud, soft = (
        recogniser.recognise(window._replace(samples=window.samples * x))[0] for x in (1, 0.5)
    )
    assert SequenceMatcher(None, loud.tolist(), soft.tolist()).ratio() > 0.8
    model = isogloss.train(training.utterances[::4], "prlm:tokens=sphinx")
    model.save(tmp_path / "m")
    assert isogloss.load_model(tmp_path / "m").identify(SPEECH) == model.identify(SPEECH)
