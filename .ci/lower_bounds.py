"""Print, as pip constraints, the lowest version that pyproject.toml allows of everything that users install."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["server"], *extras["cluster"]):
    if not requirement.startswith(project["name"]):
        pinned, bounds = re.subn(r">=([\d.]+)(,<[\d.]+)?", r"==\1", requirement, count=1)
        assert bounds, f"{requirement} has no lower bound"
        print(pinned)
