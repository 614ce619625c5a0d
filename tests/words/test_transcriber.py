import zipfile

import numpy as np
import pytest
from helpers import SPEECH, decode, windows

from isogloss import OptionError
from isogloss.frontends.encoder.checkpoint import find_checkpoint
from isogloss.runtime.cache import cache_folder, open_cache
from isogloss.words import transcriber
from isogloss.words.transcriber import Transcriber, packs, split_words


@pytest.fixture(scope="module")
def english(tiny):
    return Transcriber(find_checkpoint(tiny), "en")


def test_words_go_to_their_own_windows_and_avoid_the_pauses(english, monkeypatch):
    speech = decode(SPEECH)
    (once,), (gap,) = (
        windows(speech),
        windows(np.r_[np.zeros(32_000), decode(SPEECH.with_stem("english-f02-0"))]),
    )
    with open_cache() as cache:
        assert english.languages([once], cache).most_common(1)[0][0] == "en"
        (alone,) = english.words([gap], cache)
        _, second = english.words([once, gap], cache)
        assert len(alone) > 8 and all(word.text[0].isalnum() for word in alone)
        assert all(gap.speech[word.first] and gap.speech[word.after - 1] for word in second)
        ends = {word.text: word.after for word in alone}
        moved = [abs(word.after - ends[word.text]) for word in second if word.text in ends]
        assert len(moved) > 5 and np.median(moved) <= 4

        monkeypatch.setattr(transcriber, "_load", None)  # the cache has them now
        assert list(english.words([gap], cache)) == [alone]


def test_a_damaged_conversion_is_made_again(english, empty_cache):
    transcriber._load.cache_clear()
    english.check()
    path = min(cache_folder("encoders").glob("*.zip"), key=lambda path: path.stat().st_size)
    with path.open("r+b") as file:
        file.seek(1 << 20)
        file.write(b"damage")
    transcriber._load.cache_clear()
    english.check()
    assert zipfile.ZipFile(path).testzip() is None


def test_an_unknown_language(english):
    with pytest.raises(OptionError, match="no language 'english'"):
        Transcriber(english.checkpoint, "english").check()


@pytest.mark.parametrize(
    ("text", "spaced", "expected"),
    [
        (" I can't go, Stella.", True, ["I", "can't", "go", "Stella"]),
        (" Tôi nghĩ đấy là tệ", True, ["Tôi", "nghĩ", "đấy", "là", "tệ"]),
        (" मैं हिंदी बोलता हूँ।", True, ["मैं", "हिंदी", "बोलता", "हूँ"]),
        ("鼠，龘", False, ["鼠", "龘"]),
    ],
)
def test_tokens_become_words(english, text, spaced, expected):
    tokenizer = transcriber._load(english.checkpoint).tokenizer
    tokens = tokenizer.encode(text, add_special_tokens=False).ids
    words = split_words(tokens, tokenizer, spaced)
    assert [word for word, _, _ in words] == expected
    assert [tokenizer.decode(tokens[a:b]).strip() for _, a, b in words] == expected


def test_a_pass_holds_half_a_minute_at_most():
    several = windows(np.tile(decode(SPEECH), 20))
    packed = list(packs(several))
    assert [id(x) for pack in packed for x in pack] == list(map(id, several))
    assert 1500 < max(sum(len(x.speech) for x in pack) for pack in packed) <= 3000
