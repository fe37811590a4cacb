"""What each experiment trains, on which cases and with which settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.declaration import builtin_tasks
from MultiModalSegLib.datasets.finding import find_cases
from MultiModalSegLib.datasets.lists import case_key, read_case_list
from MultiModalSegLib.messages import require
from MultiModalSegLib.schema import read_toml
from MultiModalSegLib.training.recipe import load_recipe, merged, settings_table

_HERE = Path(__file__).resolve().parent
EXPERIMENTS = read_toml(_HERE / "experiments.toml")
SCALES = read_toml(_HERE / "scales.toml")


@dataclass(frozen=True)
class DataSet:
    folder: Path
    labelled_cases: int
    test_cases: tuple[Case, ...]

    @property
    def test_names(self) -> list[str]:
        return [case.name for case in self.test_cases]


@dataclass(frozen=True)
class Network:
    name: str
    title: str
    recipe: str
    settings: dict[str, Any]
    data_sets: tuple[DataSet, ...]

    @property
    def test_names(self) -> list[str]:
        return [name for data_set in self.data_sets for name in data_set.test_names]


@dataclass(frozen=True)
class Experiment:
    name: str
    scale: str
    folder: Path
    data_sets: tuple[DataSet, ...]
    networks: tuple[Network, ...]

    @property
    def results_file(self) -> Path:
        return self.folder / "results.json"

    def model_folder(self, network: Network) -> Path:
        return self.folder / "models" / network.name


def plan_experiment(
    name: str, data: Path, out: Path, scale: str, overrides: Mapping[str, Any], test_cases: Path | None
) -> Experiment:
    """Missing data and unknown settings are refused here, before hours go into other networks."""
    table = EXPERIMENTS[name]
    test_list = test_cases or _HERE.parent / "recipes" / table["test_cases"]
    patterns = dict.fromkeys(pattern for entry in table["networks"] for pattern in entry["data"])
    found = {pattern: _data_sets(data, pattern, table["task"], test_list) for pattern in patterns}
    networks = []
    for entry in table["networks"]:
        recipe = entry.get("recipe", entry["name"])
        settings = settings_at(scale, name, entry["name"], overrides)
        load_recipe(recipe, settings)
        own = tuple(data_set for pattern in entry["data"] for data_set in found[pattern])
        networks.append(Network(entry["name"], entry["title"], recipe, settings, own))
    data_sets = tuple(data_set for group in found.values() for data_set in group)
    return Experiment(name, scale, out / name, data_sets, tuple(networks))


def settings_at(scale: str, experiment: str, network: str, overrides: Mapping[str, Any]) -> dict[str, Any]:
    tables = SCALES[scale]
    layers = (tables.get("all"), tables.get(experiment), tables.get("networks", {}).get(network), overrides)
    return reduce(merged, map(settings_table, filter(None, layers)), {})


def _data_sets(data: Path, pattern: str, task: str, test_list: Path) -> Sequence[DataSet]:
    folders = sorted(path for path in data.glob(pattern) if path.is_dir())
    require(folders, f"{data} has no folder {pattern}. Add it, or choose other experiments with --only.")
    listed, data_sets = set(map(case_key, read_case_list(test_list))), []
    for folder in folders:
        cases = [case for case in find_cases(folder, builtin_tasks()[task]) if case.labels]
        tested = tuple(case for case in cases if case_key(case.name) in listed)
        require(tested, f"{test_list} names no labelled case of {folder}. List some in --test-cases.")
        data_sets.append(DataSet(folder, len(cases), tested))
    return data_sets
