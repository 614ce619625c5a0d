"""Phone symbols in the International Phonetic Alphabet."""

import re
from collections.abc import Collection


def _table(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


_ARPABET = _table(
    "AA=ɑ AE=æ AH=ʌ AH0=ə AO=ɔ AW=aʊ AX=ə AXR=ɚ AY=aɪ B=b CH=tʃ D=d DH=ð DX=ɾ EH=ɛ EL=l̩ EM=m̩ "
    "EN=n̩ ER=ɝ ER0=ɚ EY=eɪ F=f G=ɡ HH=h HV=ɦ IH=ɪ IX=ɨ IY=i JH=dʒ K=k L=l M=m N=n NG=ŋ NX=ɾ̃ "
    "OW=oʊ OY=ɔɪ P=p Q=ʔ R=ɹ S=s SH=ʃ T=t TH=θ UH=ʊ UW=u UX=ʉ V=v W=w Y=j Z=z ZH=ʒ"
)
_SAMPA = _table(
    "A=ɑ B=β C=ç D=ð E=ɛ F=ɱ G=ɣ H=ɥ I=ɪ J=ɲ L=ʎ N=ŋ O=ɔ Q=ɒ R=ʁ S=ʃ T=θ U=ʊ V=ʌ X=χ Y=ʏ Z=ʒ "
    "g=ɡ @=ə {=æ }=ʉ 1=ɨ 2=ø 3=ɜ 4=ɾ 5=ɫ 6=ɐ 9=œ ?=ʔ :=ː ~=\N{COMBINING TILDE} _="
)
# Where the BUT recognisers depart from SAMPA, each known by a symbol that only it has.
_BUT = {
    "P_": _table("h_=ɦ J_=ɟ P_=r̝"),
    "h1": _table("A:=aː O=ɒ :2=øː _2=ø d_=ɟ d_:=ɟː t1=c t1:=cː h1=ɦ tS_=tʃː ts_=tsː"),
    # In Russian, a colon marks a stressed vowel or a soft consonant.
    "_1": _table("Ss=ɕː S=ʂ Z=ʐ tS=tɕ t_S=tɕ _1:=ˈɨ")
    | {f"{x}:": f"ˈ{x}" for x in "aeiou"}
    | {f"{x}:": f"{x}ʲ".replace("g", "ɡ") for x in "bdfgklmnprstvxz"},
}
_MOSTLY = 0.8


def to_ipa(inventory: Collection[str]) -> dict[str, str]:
    """Each symbol of an inventory in IPA, if they are ARPAbet or a BUT recogniser's.

    Any others, which may be letters or IPA already, stay as they are.
    """
    for mark, special in _BUT.items():
        if mark in inventory:
            return {x: special.get(x) or _from_sampa(x) for x in inventory}
    found = {x: _from_arpabet(x) for x in inventory}
    long = sum(len(x) > 1 for x, ipa in found.items() if ipa)  # single letters could be anything
    if long >= 3 and sum(map(bool, found.values())) >= _MOSTLY * len(found):
        return {x: ipa or x for x, ipa in found.items()}
    return {x: x for x in inventory}


def _from_arpabet(symbol: str) -> str | None:
    """Without stress, or Kaldi's mark for the place in the word."""
    name = re.sub("_[BIES]$", "", symbol.upper())
    return _ARPABET.get(name) or _ARPABET.get(name.rstrip("012"))


def _from_sampa(symbol: str) -> str:
    return "".join(_SAMPA.get(letter, letter) for letter in symbol)
