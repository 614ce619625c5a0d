import pytest

from isogloss import OptionError
from isogloss.core.options import TrainOptions
from isogloss.frontends.encoder import EFFORTS, EncoderOptions
from isogloss.training.recipe import make_recipe


def encoders(corpus, systems, recipe=None, **options):
    plan = make_recipe(corpus, systems, None, recipe, options, TrainOptions)
    return [spec.frame_options for spec in plan.specs if spec.frames == "encoder"]


@pytest.mark.parametrize("effort", ["fast", "default", "best"])
def test_an_effort_is_its_checkpoint_for_every_system_on_an_encoder(corpus, effort, tmp_path):
    expected = EncoderOptions(**EFFORTS.get(effort, {}))
    assert encoders(corpus, None, effort=effort) == [expected] * 2
    systems = ["encoder:mixtures=8", "gmm", "pooled:frames=encoder", "prsvm"]
    assert encoders(corpus, systems, effort=effort) == [expected] * 4
    (tmp_path / "x.toml").write_text(f'effort = "{effort}"')
    assert encoders(corpus, None, tmp_path / "x.toml") == [expected] * 2


def test_what_a_system_names_is_kept(corpus):
    named, _, layered, _ = encoders(corpus, ["encoder:model=a/b", "encoder:layer=3"], effort="best")
    assert named == EncoderOptions("a/b")
    assert layered == EncoderOptions(EFFORTS["best"]["model"], 3)


@pytest.mark.parametrize("system", ["gmm", "encoder:model=a/b"])
def test_an_effort_that_would_do_nothing_is_refused(corpus, system):
    with pytest.raises(OptionError, match="chooses a pretrained encoder"):
        encoders(corpus, system, effort="fast")
    with pytest.raises(OptionError, match="not valid"):
        encoders(corpus, system, effort="most")
