import pytest
from helpers import SHARED, needs_shared

from isogloss.explanation.ipa import to_ipa


@pytest.mark.parametrize(
    ("phones", "expected"),
    [
        ("TH IH1 NG Z AH0 AH1 ER0", "θ ɪ ŋ z ə ʌ ɚ"),
        ("dh_B ae_I t_E sh iy", "ð æ t ʃ i"),
        ("θ ɪ ŋ z aj", "θ ɪ ŋ z aj"),
        ("B D F G K L M N", "B D F G K L M N"),  # a CTC model's letters
        ("A Z S $ E p q", "A Z S $ E p q"),
    ],
)
def test_an_inventory_in_ipa(phones, expected):
    assert list(to_ipa(phones.split()).values()) == expected.split()


@needs_shared
@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("CZ", {"P_": "r̝", "t_S": "tʃ", "a:": "aː", "h_": "ɦ"}),
        ("HU", {"O": "ɒ", ":2": "øː", "J:": "ɲː", "tS": "tʃ"}),
        ("RU", {"n:": "nʲ", "_1": "ɨ", "a:": "ˈa"}),
        ("EN", {"dx": "ɾ", "jh": "dʒ"}),
    ],
)
def test_the_but_recognisers(language, expected):
    (path,) = SHARED.glob(f"data/but-recognizers/PHN_{language}*/dicts/phonemes")
    found = to_ipa(path.read_text().split())
    assert expected.items() <= found.items()
    assert not any(
        x.isupper() or x.isdigit() or x in "_:"
        for ipa in found.values()
        for x in ipa
        if x.isascii()
    )
