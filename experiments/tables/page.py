"""An experiment's page: how it was run, then its tables."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from experiments.plans import Experiment, Network
from experiments.tables import brain_unet, heart, scalenets
from experiments.tables.markdown import MISSING, beside, table
from MultiModalSegLib.schema import read_toml
from MultiModalSegLib.storage import read_json, whole_or_nothing
from MultiModalSegLib.training.recipe import Recipe, load_recipe

PUBLISHED = read_toml(Path(__file__).parent.with_name("published.toml"))

_TABLES = {"heart": heart, "brain-unet": brain_unet, "scalenets": scalenets}


def write_page(experiment: Experiment) -> Path:
    results, tables = read_json(experiment.results_file), _TABLES[experiment.name]
    cases = ", ".join(
        f"{len(one.test_cases)} of the {one.labelled_cases} in `{one.folder.name}`"
        for one in experiment.data_sets
    )
    runs = [_run(network, results["networks"][network.name]) for network in experiment.networks]
    parts = [
        f"# {tables.TITLE}",
        f"Our figure stands before each slash, and the paper's after it. The test cases are {cases}; no "
        f"network was trained or tuned on them. {tables.PAPER} Each network was trained once.",
        *tables.sections(experiment, results, PUBLISHED[experiment.name]),
        f"## The runs, at the {experiment.scale} scale",
        "After a slash is the full recipe's setting, where it differs. Steps are for each fold, and early "
        "stopping can cut them short. Minutes are by the clock, for all folds, with preparing and scoring. "
        "`models/NAME.json` lists every change, those to intensities, sampling and augmentation too.",
        table(list(runs[0]), [list(run.values()) for run in runs]),
    ]
    target = experiment.folder / "tables.md"
    with whole_or_nothing(target) as draft:
        draft.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    return target


def _run(network: Network, inspection: Mapping[str, Any]) -> dict[str, str]:
    ours, full = (_settings(load_recipe(network.recipe, changes)) for changes in (network.settings, {}))
    seconds = inspection["training_seconds"]
    return {
        "Network": network.title,
        **{key: value if value == full[key] else beside(value, full[key]) for key, value in ours.items()},
        "Minutes": f"{seconds / 60:.0f}" if seconds else MISSING,
    }


def _settings(recipe: Recipe) -> dict[str, str]:
    def sides(values: tuple[float, ...]) -> str:
        return " x ".join(f"{value:g}" for value in (values if len(set(values)) > 1 else values[:1]))

    return {
        "Width": str(recipe.network.arguments["width"]),
        "Spacing (mm)": sides(recipe.preprocessing.spacing_mm or ()),
        "Patch": sides(recipe.sampling.patch),
        "Batch": str(recipe.sampling.batch),
        "Steps": str(recipe.optimiser.steps),
        "Optimiser": f"{recipe.optimiser.name} {recipe.optimiser.learning_rate:g}",
        "Loss": " + ".join(term for term, weight in recipe.loss.items() if weight),
    }
