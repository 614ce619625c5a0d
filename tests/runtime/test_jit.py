import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import isogloss

SCRIPT = """
import numpy as np
from numba.core import event
from isogloss.stats.smoothing import smooth
with event.install_recorder("numba:compile") as compilations:
    smooth(np.zeros((3, 2)), np.zeros(2), np.zeros(3))
print(bool(compilations.buffer))
"""


@pytest.mark.parametrize("home_is_writable", [True, False])
def test_a_read_only_install_compiles_only_once(tmp_path, home_is_writable):
    """A file where a folder should be stops even root."""
    source = Path(isogloss.__file__).parent
    shutil.copytree(source, tmp_path / "isogloss", ignore=shutil.ignore_patterns("__py*", "data"))
    (tmp_path / "isogloss/stats/__pycache__").touch()
    (tmp_path / "home").mkdir() if home_is_writable else (tmp_path / "home").touch()
    home = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | home
    runs = [
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT], cwd=tmp_path, env=environment, text=True
        )
        for _ in range(2)
    ]
    assert runs == ["True\n", "False\n"]
