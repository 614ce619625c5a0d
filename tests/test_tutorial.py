"""The tutorial's code and commands run as printed, and say what it shows."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parent.parent / "docs" / "tutorial.md"


def shape(text):
    """The words, without the figures and the order of runners-up, which vary by processor."""
    text = re.sub(r"(, \w+ [01]\.\d\d)+$", "", text, flags=re.MULTILINE)
    return " ".join(re.sub(r"\d+(\.\d+)?", "#", text).split())


def test_every_step_runs_and_prints_what_is_shown(tmp_path):
    blocks = re.findall(r"```(python|console)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
    assert len(blocks) >= 7
    for language, block in blocks:
        if language == "python":
            arguments, shown = ["-c", block], ""
        else:
            command, _, shown = block.removeprefix("$ ").partition("\n")
            arguments = ["-m", *shlex.split(command)]
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        for passage in shown.split("...\n"):
            assert shape(passage) in shape(done.stdout), block
    assert (tmp_path / "report.html").is_file()
    assert (tmp_path / "explanation" / "index.html").is_file()
