"""Slicer --python-script inside.py FOLDER: runs the checks in the folder's order, and writes each verdict."""

import json
import pkgutil
import sys
import traceback
from pathlib import Path


def failure_of(check, arguments, folder):
    from slicer_app.application import Application

    try:
        with Application(folder) as app:
            pkgutil.resolve_name(check)(app, *arguments)
    except Exception as error:
        return "".join(traceback.format_exception(error)) + _values_in_checks(error)
    return ""


def _values_in_checks(error):
    """A plain `assert` does not say what it compared."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = [frame for frame in frames if Path(frame.f_code.co_filename).name.startswith("check_")]
    return "".join(f"  {name} = {value!r:.300}\n" for frame in own for name, value in frame.f_locals.items())


def main(folder):
    sys.path += map(str, Path(__file__).resolve().parents[1:3])  # the tests and the library, not the module
    from slicer_app.launch import verdict_file

    order = json.loads((folder / "order.json").read_text())
    for number, check in enumerate(order["checks"]):
        draft = folder / "verdict.part"
        draft.write_text(failure_of(check, order["arguments"], folder / str(number)), encoding="utf-8")
        draft.replace(verdict_file(folder, number))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except Exception:  # After an uncaught one, Slicer would stay open for ever.
        traceback.print_exc()
        sys.exit(1)
    sys.exit(0)
