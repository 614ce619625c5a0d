"""Prints the lowest version of each dependency that pyproject.toml allows, as pip constraints.

PyTorch is left out: only one build of it is tested.
"""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = (
    x for name, own in project["optional-dependencies"].items() if name != "torch" for x in own
)
for requirement in (*project["dependencies"], *extras):
    if bound := re.match(r"([\w-]+)>=([\d.]+)", requirement):
        print(f"{bound[1]}=={bound[2]}")
