"""Comparing and inspecting an experiment's finished models."""

from dataclasses import asdict
from typing import Any

from experiments.plans import DataSet, Experiment, Network
from MultiModalSegLib import compare
from MultiModalSegLib.messages import require
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.storage import write_json
from MultiModalSegLib.training.runs.status import read_status, run_folder_of
from MultiModalSegLib.workflows.inspect import inspect_model


def score_experiment(experiment: Experiment, device: str, reporter: Reporter) -> None:
    """Writes all that the tables are made from into the experiment's results file."""
    compared, inspected = {}, {}
    for index, data_set in enumerate(experiment.data_sets):
        share = reporter.part(0, 0.8).part(*(n / len(experiment.data_sets) for n in (index, index + 1)))
        compared[data_set.folder.name] = _compared(experiment, data_set, device, share)
    for index, network in enumerate(experiment.networks):
        reporter.progress(f"Inspecting {network.name}", 0.8 + 0.2 * index / len(experiment.networks))
        inspected[network.name] = _inspected(experiment, network, device)
    write_json(experiment.results_file, {"data_sets": compared, "networks": inspected})


def _compared(experiment: Experiment, data_set: DataSet, device: str, reporter: Reporter) -> dict[str, Any]:
    comparison = compare(
        data_set.folder,
        experiment.folder / "comparisons" / data_set.folder.name,
        models=[experiment.model_folder(one) for one in experiment.networks if data_set in one.data_sets],
        members=True,
        cases=data_set.test_names,
        device=device,
        reporter=reporter,
    )
    # Means over different cases could not be set side by side.
    require(not comparison.failures, "\n".join(failure.text() for failure in comparison.failures))
    return {
        "rows": [
            {key: row[key] for key in ("model", "case", "structure", "dice")} for row in comparison.rows
        ],
    }


def _inspected(experiment: Experiment, network: Network, device: str) -> dict[str, Any]:
    """On one test case for each stream, as the thesis counted dead activations in one image."""
    model = experiment.model_folder(network)
    scans = {
        name: path
        for data_set in reversed(network.data_sets)
        for name, path in data_set.test_cases[0].scans.items()
    }
    plot = experiment.folder / "inspections" / f"{network.name}.png"
    status = read_status(run_folder_of(model))
    inspection = inspect_model(model, scans, plot=plot, device=device)
    return asdict(inspection) | {"training_seconds": status and status.seconds}
