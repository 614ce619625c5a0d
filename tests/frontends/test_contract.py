import pytest
from helpers import check_front_end, write_whisper
from token_data import write_but

from isogloss.frontends import SOURCES


@pytest.mark.parametrize("name", sorted(SOURCES.keys() - {"given", "sphinx", "ctc", "classifier"}))
@pytest.mark.parametrize("rate", [8000, 16_000])
def test_contract(name, rate, tmp_path):
    kind = SOURCES[name]
    values = {"model": str(write_whisper(tmp_path / "w"))} if name == "encoder" else {}
    values |= {"tokens": str(write_but(tmp_path / "b")), "soft": True} if name == "but" else {}
    check_front_end(kind(kind.options_type.parse(values)), rate)
