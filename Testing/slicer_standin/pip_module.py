"""`slicer.packaging`: checks are real, and installs are recorded instead of carried out."""

import importlib.metadata
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement


@dataclass(frozen=True)
class Install:
    requirements: list[str]
    constraints: list[str]
    prompted: bool


installs: list[Install] = []


def load_requirements(path: str | Path) -> list[Requirement]:
    lines = (line.strip() for line in Path(path).read_text().splitlines())
    return [Requirement(line) for line in lines if line and line[0] not in "#-"]


def pip_check(req: Requirement) -> bool:
    if req.marker is not None and not req.marker.evaluate():
        return True
    try:
        return importlib.metadata.version(req.name) in req.specifier
    except importlib.metadata.PackageNotFoundError:
        return False


def pip_ensure(
    requirements: list[Requirement],
    constraints: str | Path | None = None,
    *,
    prompt_install: bool = True,
    prompt_restart: bool = True,
    requester: str | None = None,
    show_progress: bool = True,
) -> None:
    missing = [str(requirement) for requirement in requirements if not pip_check(requirement)]
    if missing:
        pinned = Path(constraints).read_text().split() if constraints else []
        installs.append(Install(missing, pinned, prompt_install))
