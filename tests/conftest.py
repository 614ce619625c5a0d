import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import DEMO, QUICK, SPEECH, TINY, decode, write_audio

import isogloss
from isogloss.frontends.encoder.checkpoint import find_checkpoint
from isogloss.voices.segmentation import load_network

# Together these call every dependency, in a minute or two.
QUICK_TESTS = (
    "tests/audio/",
    "tests/corpus/test_delimited.py",
    "tests/estimators/test_gmm.py",
    "tests/frontends/test_encoder.py",
    "tests/runtime/test_cache.py",
    "tests/stats/test_metrics.py",
    "tests/stats/test_svm.py",
    "test_planted_voices_are_never_split",
    "test_without_ids_no_voice_stands_on_both_sides",
    "test_music_is_left_out",
    "test_a_download_that_fails_gives_its_reason[someone/gated",
    "test_a_model_of_every_released_format",
    "test_a_reused_folder_never_mixes_two_runs",
    "test_every_layout_trains_the_same_model[excel",
    "test_every_layout_trains_the_same_model[audio_folder",
    "test_progress_shows_on_a_terminal",
    "test_a_stream_gives_the_librarys_results",
    "test_descriptions",
    "test_refusals",
    "test_an_upload_gets_the_command_lines_answer",
)


def pytest_itemcollected(item):
    if any(part in item.nodeid for part in QUICK_TESTS):
        item.add_marker("quick")


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Tests share one cache, across processes too, and never touch the user's cache or account."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ["ISOGLOSS_CACHE"] = str(shared / "shared-cache")
    os.environ["ISOGLOSS_HOME"] = str(tmp_path_factory.mktemp("account"))
    os.environ.pop("ISOGLOSS_CACHE_GB", None)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ISOGLOSS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def corpus():
    return isogloss.load_corpus(DEMO)


@pytest.fixture(scope="session")
def training(corpus):
    return corpus.split(test=0.25)[0]


@pytest.fixture(scope="session")
def held_out(corpus):
    return corpus.split(test=0.25)[1]


@pytest.fixture(scope="session")
def model(training):
    return isogloss.train(training, QUICK)


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "accents.isogloss"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def tiny():
    try:
        find_checkpoint(TINY)
        load_network()
    except isogloss.ModelError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(f"needs {TINY} and the speech detector from the hub: {error}")
    return TINY


@pytest.fixture(scope="session")
def encoder_model(training, tiny):
    return isogloss.train(training, f"encoder:model={tiny}")


@pytest.fixture(scope="session")
def trusting_model(encoder_model):
    """With one deviation more for what counts as usual speech, as `adapt` would give it.

    A quarter of the held-out synthetic voices are so unlike the rest that the model is rightly
    slow to be sure of them. Tests of how soon it follows the speech are not about that.
    """
    gate = encoder_model.gate
    return replace(encoder_model, gate=replace(gate, intercept=gate.intercept + gate.spread))


@pytest.fixture(scope="session")
def energy_model(encoder_model):
    """The same systems behind the detector that models of formats 1 and 2 have."""
    return replace(encoder_model, analysis=encoder_model.analysis._replace(detector="energy"))


@pytest.fixture(scope="session")
def microphone_file(tmp_path_factory):
    """What the browser's microphone hears over and over: a Scottish speaker."""
    speech = np.concatenate([decode(path) for path in sorted(SPEECH.parent.glob("scottish-f03*"))])
    return write_audio(tmp_path_factory.mktemp("microphone") / "x.wav", speech, 48_000, "pcm_s16le")


@pytest.fixture(scope="session")
def browser(microphone_file):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        assert not os.environ.get("CI"), "CI must test the pages"
        pytest.skip("needs chromium on the PATH")
    from playwright.sync_api import sync_playwright

    flags = (
        "disable-background-networking disable-component-update disable-sync disable-quic "
        "use-fake-ui-for-media-stream use-fake-device-for-media-stream"
    ).split()
    flags.append(f"use-file-for-fake-audio-capture={microphone_file}")
    with sync_playwright() as playwright:
        arguments = [f"--{flag}" for flag in flags]
        yield playwright.chromium.launch(executable_path=program, args=arguments)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        yield page
        assert not faults
