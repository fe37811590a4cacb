"""Installs what the worker needs into Slicer's Python, on first use and after asking."""

import importlib.metadata
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import slicer
import slicer.packaging

from MultiModalSegLib.messages import InputError

from .. import locations

# Slicer ships these, some in builds of its own, and breaks if pip replaces them.
_SLICERS_OWN = ("numpy", "scipy", "simpleitk", "pydicom", "pillow")
_OTHER_PYTHON = "set 'Other Python' under Advanced to a Python that has the packages"


def missing_requirements() -> list[Any]:
    """Reads package metadata only, so torch stays out of Slicer's process."""
    return [
        requirement
        for requirement in slicer.packaging.load_requirements(locations.REQUIREMENTS)
        if requirement.name.lower() not in _SLICERS_OWN and not slicer.packaging.pip_check(requirement)
    ]


def ensure_packages(*, ask: bool = True) -> None:
    missing = missing_requirements()
    if not missing:
        return
    torch = next((requirement for requirement in missing if requirement.name.lower() == "torch"), None)
    if torch and (platform.system(), platform.machine()) == ("Darwin", "x86_64"):  # also under Rosetta
        raise _no_torch_for_this_slicer()
    torch_installer = _torch_installer() if torch else None
    if ask and not slicer.util.confirmOkCancelDisplay(
        "MultiModalSeg needs to download Python packages into Slicer. This happens once"
        + (", and PyTorch can take several minutes and several GB." if torch else ".")
        + " No scans leave this computer. Install them now?",
        windowTitle="MultiModalSeg",
        detailedText="\n".join(map(str, missing)),
    ):
        raise InputError("Nothing was installed.", f"Try again and accept, or {_OTHER_PYTHON}.")
    try:
        # First, or pip would bring in a torch of its own choice that may not suit the GPU.
        if torch and torch_installer:
            torch_installer.installTorch(askConfirmation=False, torchVersionRequirement=str(torch.specifier))
        _install([requirement for requirement in missing if requirement is not torch], show_progress=ask)
    except subprocess.CalledProcessError as error:
        raise InputError(
            "The packages could not be installed; the Python console has pip's report.",
            f"Check the internet connection and free disk space, or {_OTHER_PYTHON}.",
        ) from error
    importlib.invalidate_caches()
    if left := missing_requirements():
        names = ", ".join(map(str, left))
        raise InputError(
            f"Still not installed: {names}.", f"Restart Slicer and try again, or {_OTHER_PYTHON}."
        )


def _no_torch_for_this_slicer() -> InputError:
    python = "~/multimodalseg-python/bin/python"
    return InputError(
        "This Slicer is built for Intel Macs, for which there is no recent PyTorch.",
        "On a Mac with Apple silicon, install Homebrew's python@3.12 and run this in Terminal:\n"
        "python3.12 -m venv ~/multimodalseg-python\n"
        f"{python} -m pip install -r {shlex.quote(str(locations.REQUIREMENTS))}\n"
        f"Then set 'Other Python' under Advanced to {python}",
    )


def _torch_installer() -> Any:
    try:
        from PyTorchUtils import PyTorchUtilsLogic
    except ImportError:
        raise InputError(
            "PyTorch is not installed.",
            "Install the extension 'PyTorch' from the Extensions Manager and restart Slicer, "
            f"or {_OTHER_PYTHON}.",
        ) from None
    return PyTorchUtilsLogic()


def _install(requirements: list[Any], show_progress: bool) -> None:
    with tempfile.TemporaryDirectory(dir=slicer.app.temporaryPath) as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("\n".join(_pins()), encoding="utf-8")
        slicer.packaging.pip_ensure(
            requirements,
            constraints=constraints,
            prompt_install=False,
            prompt_restart=False,  # Only the worker imports them, and it starts afresh.
            requester="MultiModalSeg",
            show_progress=show_progress,
        )


def _pins() -> list[str]:
    importlib.invalidate_caches()
    pins = []
    for name in (*_SLICERS_OWN, "torch"):
        try:
            pins.append(f"{name}=={importlib.metadata.version(name)}")
        except importlib.metadata.PackageNotFoundError:
            continue
    return pins
