import pytest
from helpers import parse_choice

from isogloss import OptionError
from isogloss.systems import BUNDLES, SYSTEMS
from isogloss.systems.spec import Spec


def test_options_go_to_the_system_or_its_front_end():
    (spec,) = parse_choice("kld-gmm: nr=0.2, sdc=true,variance-norm=yes").parts
    assert spec.candidates == (0.2,)
    assert spec.frame_options.sdc and spec.frame_options.variance_norm


def test_a_bundle_passes_each_option_to_the_parts_that_have_it():
    parts = parse_choice("encoder:model=/weights/a,b c/d,mixtures=8").parts
    assert {part.frame_options.model for part in parts} == {"/weights/a,b c/d"}
    assert parts[0].options.mixtures == 8


@pytest.mark.parametrize("name", [*SYSTEMS, *BUNDLES])
def test_a_spec_survives_its_own_values(name):
    for spec in parse_choice(name).parts:
        assert Spec.parse(spec.name, spec.values()) == spec


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kld_gmm", "Did you mean 'kld-gmm'"),
        ("gmm:mixture=3", "Did you mean 'mixtures'"),
        ("encoder:modle=x", "Did you mean 'model'"),
        ("gmm:init=random", "'ubm' or 'independent'"),
        ("gmm:frames=plp", "mfcc, encoder"),
        ("gmm:layer=3", "gmm on mfcc frames"),
        ("gmm:mixtures=0", "greater than or equal to 1"),
        ("gmm:mixtures=2.5", "integer"),
        ("kld-gmm:nr=nan", "nr=nan is not valid"),
        ("gmm:sdc", "needs a value"),
        ("gmm:mixtures=2,mixtures=4", "set twice"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(OptionError, match=message):
        parse_choice(text)
