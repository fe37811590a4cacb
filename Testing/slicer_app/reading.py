"""Reads a label file in the worker's Python, since Slicer's own may lack the readers."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

from MultiModalSegLib.labels.label_maps import read_label_map
from slicer_app.launch import OTHER_PYTHON, ROOT


def provenance_and_oedema(file, scan_grid=None):
    import slicer

    python = os.environ.get(OTHER_PYTHON)
    environment = slicer.util.startupEnvironment() if python else os.environ
    paths = os.pathsep.join([str(ROOT), str(ROOT / "Testing"), environment.get("PYTHONPATH", "")])
    done = subprocess.run(
        [python or sys.executable, "-m", __name__, file],
        input=pickle.dumps(scan_grid),
        env={**environment, "PYTHONPATH": paths},
        stdout=subprocess.PIPE,
        check=True,
    )
    return pickle.loads(done.stdout)


if __name__ == "__main__":
    labels = read_label_map(Path(sys.argv[1]), scan_grid=pickle.load(sys.stdin.buffer))
    pickle.dump((labels.provenance, labels.mask("ED")), sys.stdout.buffer)
