"""Runs the real CMake files against an imitation of Slicer's macros, and loads what they install."""

import json
import re
import shutil
import subprocess

import pytest

from slicer_module.driver import MODULE_FILE, ROOT, run_in_new_slicer

SHIPPED_FOLDERS = ("MultiModalSeg", "MultiModalSegLib", "Resources")

# Like Slicer's macro, this copies the named files into one folder, and only that folder is installed.
SLICER_CONFIG = """
foreach(name Slicer_USE_FILE Slicer_EXTENSION_GENERATE_CONFIG Slicer_EXTENSION_CPACK)
  set(${name} "${CMAKE_CURRENT_LIST_DIR}/empty.cmake")
endforeach()
set(Slicer_INSTALL_QTSCRIPTEDMODULES_SHARE_DIR share)
macro(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(MY "" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  if(MY_UNPARSED_ARGUMENTS OR NOT MY_NAME)
    message(FATAL_ERROR "Bad arguments")
  endif()
  add_custom_target(Copy${MY_NAME})
  foreach(file ${MY_SCRIPTS} ${MY_RESOURCES})
    configure_file("${CMAKE_CURRENT_SOURCE_DIR}/${file}" "${CMAKE_BINARY_DIR}/modules/${file}" COPYONLY)
  endforeach()
endmacro()
"""

OPEN_MODULE = """
import json, sys
from pathlib import Path
import slicer
from slicer_standin import application
from slicer_standin.pythonqt import unwrap

module, instance = application.load_module(Path(sys.argv[1]))
slicer.app.processEvents()
widget = application.open_widget(module)
widget.cleanup()
import MultiModalSegUI.headless  # the scripts load it before they install anything
print(json.dumps({
    "library": sys.modules["MultiModalSegLib"].__file__,
    "icon": not unwrap(instance.parent.icon).pixmap(16).isNull(),
    "card": widget.segment_panel.ui.cardLabel.text,
    "imported": sorted({"torch", "monai", "safetensors", "psutil", "tqdm", "filelock"} & set(sys.modules)),
}))
sys.exit(0)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    if not shutil.which("cmake"):
        pytest.skip("cmake is not installed")
    folder = tmp_path_factory.mktemp("cmake")
    (folder / "SlicerConfig.cmake").write_text(SLICER_CONFIG)
    (folder / "empty.cmake").touch()
    subprocess.run(["cmake", "-S", ROOT, "-B", folder / "build", f"-DSlicer_DIR={folder}"], check=True)
    return shutil.copytree(folder / "build" / "modules", folder / "installed")


def test_every_shipped_file_is_installed(installed):
    expected = set()
    for name in SHIPPED_FOLDERS:
        base = ROOT / name if name == "MultiModalSeg" else ROOT
        expected |= {path.relative_to(base) for path in (ROOT / name).rglob("*") if path.is_file()}
    expected = {
        path
        for path in expected
        if not any(
            p.startswith(".") or p.endswith(".run") or p in ("__pycache__", "CMakeLists.txt")
            for p in path.parts
        )
    }
    found = {path.relative_to(installed) for path in installed.rglob("*") if path.is_file()}
    assert {path for path in found if "__pycache__" not in path.parts} == expected
    assert [path.name for path in installed.glob("*.py")] == ["MultiModalSeg.py"], (
        "Slicer loads each as a module"
    )


@pytest.mark.parametrize("layout", ["source", "installed"])
def test_the_module_opens_without_the_workers_packages(layout, request, tmp_path):
    root = ROOT if layout == "source" else request.getfixturevalue("installed")
    module_file = MODULE_FILE if layout == "source" else root / MODULE_FILE.name
    (tmp_path / "script.py").write_text(OPEN_MODULE)
    done = run_in_new_slicer(tmp_path, tmp_path / "script.py", module_file)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout.splitlines()[-1])
    assert seen["library"] == str(root.resolve() / "MultiModalSegLib" / "__init__.py")
    assert seen["icon"] and seen["card"].startswith("brain: ")
    assert seen["imported"] == []


def test_the_weights_terms_are_installed_and_credit_every_data_set(installed, tmp_path):
    subprocess.run(["cmake", "--install", installed.parent / "build", "--prefix", tmp_path], check=True)
    notice = (tmp_path / "share/MultiModalSeg/NOTICE.txt").read_text()
    assert "non-commercial research use only" in notice
    cards = "".join(
        card.read_text() for card in installed.glob("MultiModalSegLib/models/bundled/*/README.md")
    )
    data_sets = re.findall(r"^- ([^,.]+).* Terms: ", cards, re.MULTILINE)
    assert data_sets and [name for name in data_sets if name not in notice] == []


def test_the_index_entry_agrees_with_cmake():
    entry = json.loads((ROOT / "MultiModalSeg.json").read_text())
    cmake = (ROOT / "CMakeLists.txt").read_text()
    assert f'"{entry["scm_url"]}"' in cmake
    addresses = " ".join(re.findall(r'set\(EXTENSION_(?:ICONURL|SCREENSHOTURLS) "(.*)"', cmake)).split()
    assert len(addresses) > 1
    for address in addresses:  # the index reads them as text
        assert (ROOT / address.removeprefix(f"{entry['scm_url']}/raw/main/")).is_file()
    assert f'EXTENSION_DEPENDS "{" ".join(entry["build_dependencies"])}"' in cmake
