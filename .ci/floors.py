"""Print the lowest version that pyproject.toml allows of everything that a user installs."""

import tomllib
from pathlib import Path

LEFT_OUT = ("dev", "bench", "cuda12", "cuda13")

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = [
    names for extra, names in project["optional-dependencies"].items() if extra not in LEFT_OUT
]
for requirements in (project["dependencies"], *extras):
    for requirement in requirements:
        name, floor = requirement.split(">=")
        print(f"{name}=={floor}")
