import json
import os
import stat
from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli

from isogloss import OptionError
from isogloss.runtime.cache import (
    cache_folder,
    cache_write,
    clear,
    entries,
    evict,
    open_cache,
    usage,
)
from isogloss.runtime.files import make_key

pytestmark = pytest.mark.usefixtures("empty_cache")


def put(cache, name):
    with cache.write(make_key(name)) as append:
        append({"frames": np.zeros(1000, np.float32)})


def fill_long_ago(*names):
    with open_cache() as cache:
        for age, name in enumerate(names):
            put(cache, name)
            os.utime(cache._path(make_key(name)), (1000 + age, 1000 + age))


def kept():
    return {Path(path).name for _, _, path in entries()}


def test_the_least_recently_used_go_first():
    fill_long_ago("a", "b", "c")
    evict(9000)
    assert kept() == {make_key("b"), make_key("c")}


def test_entries_in_use_survive_a_limit_of_zero_and_other_runs(monkeypatch):
    fill_long_ago("read", "unused")
    monkeypatch.setenv("ISOGLOSS_CACHE_GB", "0")
    with open_cache() as cache:
        list(cache.read(make_key("read")))
        put(cache, "written")
        with open_cache():
            pass
        evict(0)
        assert kept() == {make_key("read"), make_key("written")}
    evict(0)
    assert kept() == set()


def test_an_interrupted_entry_never_appears(empty_cache):
    with pytest.raises(KeyboardInterrupt), open_cache() as cache, cache.write(make_key("a")):
        raise KeyboardInterrupt
    assert [path for path in empty_cache.rglob("*") if path.is_file()] == []


def test_only_its_owner_can_read_the_cache(empty_cache):
    fill_long_ago("a")
    assert stat.S_IMODE((empty_cache / "features").stat().st_mode) == 0o700


@pytest.mark.parametrize("text", ["nan", "-1", "lots"])
def test_a_limit_that_is_no_size(monkeypatch, text):
    monkeypatch.setenv("ISOGLOSS_CACHE_GB", text)
    with pytest.raises(OptionError, match="ISOGLOSS_CACHE_GB"):
        usage()


def test_no_limit_is_still_json(monkeypatch):
    monkeypatch.setenv("ISOGLOSS_CACHE_GB", "inf")
    assert json.loads(run_cli("cache", "--json").stdout)["limit_bytes"] is None


def test_clearing_removes_scraps_but_not_what_a_live_run_is_writing():
    scrap = cache_folder("encoders") / ".isogloss-123.part"
    scrap.write_bytes(b"half an encoder")
    with cache_write(cache_folder("encoders") / "whole.onnx") as file:
        file.write(b"an encoder")
        clear()
    assert [path.name for path in scrap.parent.iterdir()] == ["whole.onnx"]


def test_an_entry_that_another_run_holds_open_as_on_windows(monkeypatch):
    def held(*paths):
        raise PermissionError("in use by another process")

    fill_long_ago("a")
    with open_cache() as cache, monkeypatch.context() as patch:
        patch.setattr(os, "replace", held)
        put(cache, "a")
        with pytest.raises(PermissionError):
            put(cache, "b")
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", held)
        evict(0)
    assert kept() == {make_key("a")}
