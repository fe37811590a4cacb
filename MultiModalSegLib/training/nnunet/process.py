"""The nnU-Net process. It writes JSON-lines events to standard output, and all else to standard error."""

import json
import os
import sys
from pathlib import Path

from MultiModalSegLib.schema import parse
from MultiModalSegLib.storage import read_json
from MultiModalSegLib.training.nnunet.job import NnunetJob


def main(job_file: Path) -> None:
    events = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # Only now, since nnunetv2 may print as it loads.
    from MultiModalSegLib.training.nnunet.planning import plan_and_preprocess
    from MultiModalSegLib.training.nnunet.stepping import train_fold

    def emit(**event: object) -> None:
        print(json.dumps(event), file=events, flush=True)  # fails, and so ends us, if the parent is gone

    job = parse(NnunetJob, read_json(job_file), job_file)
    plans, dataset = plan_and_preprocess(job)
    if job.device == "cpu":  # loader processes would take the steps' cores; the planner cannot take a 0
        os.environ["nnUNet_n_proc_DA"] = "0"  # noqa: SIM112 (nnU-Net's spelling)
    results = [train_fold(job, fold, plans, dataset, emit) for fold in range(len(job.fold_folders))]
    emit(trained=results[0][0], steps=sum(steps for _, steps in results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
