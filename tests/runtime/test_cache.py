import os
import stat
from pathlib import Path

import numpy as np
import pytest

from isogloss.runtime.cache import entries, evict, make_key, open_cache
from isogloss.runtime.files import atomic_write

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


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    with pytest.raises(OSError, match="full"), atomic_write(path) as file:
        file.write(b"new")
        raise OSError("the disk is full")
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_replacing_a_file_keeps_its_mode_and_its_links(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    with atomic_write(tmp_path / "link") as file:
        file.write(b"new")
    assert (tmp_path / "real").read_bytes() == b"new"
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600
