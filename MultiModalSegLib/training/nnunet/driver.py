"""Starting the nnU-Net process, following it, and turning what it trained into a model of ours."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import psutil

import MultiModalSegLib
from MultiModalSegLib.messages import InputError, require
from MultiModalSegLib.models.importers.nnunet import import_nnunet
from MultiModalSegLib.models.importers.nnunet_task import Meaning
from MultiModalSegLib.models.nnunet_pipeline import require_nnunet
from MultiModalSegLib.models.spec import Outputs
from MultiModalSegLib.models.weights import UnsavedModel
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import write_json
from MultiModalSegLib.training.card import with_provenance
from MultiModalSegLib.training.nnunet.job import DATASET, FOLDERS, NnunetJob, Overrides
from MultiModalSegLib.training.nnunet.raw_dataset import check_suitable, write_raw_dataset
from MultiModalSegLib.training.runs.checkpoints import CHECKPOINT_FILE, read_state
from MultiModalSegLib.training.runs.folder import has_checkpoints
from MultiModalSegLib.training.runs.run import PREPARING, Run


def train_nnunet(run: Run, reporter: Reporter) -> UnsavedModel:
    require_nnunet()
    setup, recipe, home = run.setup, run.setup.recipe, run.folder / "nnunet"
    require(
        run.processes.size == 1, "nnU-Net trains in one process here.", "Start the command without torchrun."
    )
    inputs = check_suitable(setup)
    job = NnunetJob(
        parse(Overrides, recipe.network.arguments, "The arguments of network nnunet"),
        recipe.preprocessing.spacing_mm,
        recipe.optimiser.steps,
        recipe.optimiser.learning_rate,
        _seconds_per_fold(run, reporter),
        recipe.seed,
        run.device.type,
        tuple(str(run.fold_folder(number).absolute()) for number in range(len(setup.folds))),
    )
    if not has_checkpoints(run.folder):  # an earlier plan may be for other cases or settings
        shutil.rmtree(home, ignore_errors=True)
    raw = home / FOLDERS["nnUNet_raw"] / DATASET
    seen = write_raw_dataset(setup, inputs, raw, reporter.part(0, PREPARING / 2))
    write_json(home / "job.json", asdict(job))
    reporter.progress("Planning with nnU-Net", PREPARING / 2)
    outcome = _follow(run, home, reporter)
    model = import_nnunet(home / outcome["trained"], reporter, Meaning(recipe.task, inputs, Outputs()))
    assert model.spec.nnunet
    pipeline = replace(model.spec.nnunet, orientation="lps")
    spec = replace(model.spec, nnunet=pipeline, preprocessing=recipe.preprocessing)  # for its intake
    return replace(model, spec=with_provenance(spec, setup, seen, outcome["steps"]))


def _seconds_per_fold(run: Run, reporter: Reporter) -> float | None:
    """Return each fold's time, including what it has spent already, as the nnU-Net process counts it."""
    states = [read_state(run.fold_folder(n) / CHECKPOINT_FILE) for n in range(len(run.setup.folds))]
    left = run.training_seconds(sum(1 - state.done for state in states), reporter)
    begun = [state.seconds for state in states if state.done < 1]
    return (left + sum(begun)) / len(begun) if left and begun else None


def _follow(run: Run, home: Path, reporter: Reporter) -> dict[str, Any]:
    """Run the process to its end, and return its last event.

    It works in `home`, with relative paths: on Windows, blosc2 and ITK open no path with an accent in it.
    """
    log_file, event = home / "nnunet.log", {}
    command = [sys.executable, "-m", f"{__package__}.process", "job.json"]
    with (
        log_file.open("ab") as log,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=home,
            env=_environment(run),
        ) as process,
    ):
        assert process.stdout
        try:
            for line in process.stdout:
                event = json.loads(line)
                reporter.stop_if_requested()
                if "fold" in event:
                    run.fold_reporter(event["fold"], reporter).progress(event["stage"], event["done"])
        except BaseException:
            _end_tree(process.pid)
            raise
    if "trained" not in event:
        lines = log_file.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        cause = lines[-1].rstrip(".") if lines else f"exit code {process.returncode}"
        raise InputError(f"nnU-Net stopped ({cause}).", f"See {log_file}; the same command resumes the run.")
    return event


def _environment(run: Run) -> dict[str, str]:
    defaults = {"nnUNet_compile": "false"}  # compiling needs a C compiler, which few users have
    environment = defaults | dict(os.environ) | FOLDERS
    environment["PYTHONUTF8"] = "1"  # nnU-Net logs paths in the default encoding, a code page on Windows
    library = str(Path(MultiModalSegLib.__file__).parent.parent)  # Slicer runs it without installing it
    search_path = filter(None, [*os.environ.get("PYTHONPATH", "").split(os.pathsep), library])
    environment["PYTHONPATH"] = os.pathsep.join(str(Path(folder).absolute()) for folder in search_path)
    if index := run.device.index:  # the trainer always takes the first GPU that it can see
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[index] if visible else str(index)
    return environment


def _end_tree(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
