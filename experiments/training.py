"""Training one network of an experiment, unless that is done."""

from experiments.plans import Experiment, Network
from MultiModalSegLib import train
from MultiModalSegLib.messages import require
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.storage import read_json, write_json


def is_trained(experiment: Experiment, network: Network) -> bool:
    """A model that was made in another way is refused, as the tables would misstate it."""
    model = experiment.model_folder(network)
    if not model.exists():
        return False
    require(
        read_json(model.with_suffix(".json")) == _record(network),
        f"{model} was trained with other settings or cases. Repeat its command, choose another OUT, or "
        "delete it and its .run folder.",
    )
    return True


def train_network(experiment: Experiment, network: Network, device: str, reporter: Reporter) -> None:
    if is_trained(experiment, network):
        return
    model = experiment.model_folder(network)
    write_json(model.with_suffix(".json"), _record(network))
    experiment.results_file.unlink(missing_ok=True)  # they are those of a model that was deleted
    train(
        [data_set.folder for data_set in network.data_sets],
        model,
        recipe=network.recipe,
        settings=network.settings,
        validation=network.test_names,
        device=device,
        reporter=reporter,
    )


def _record(network: Network) -> dict[str, object]:
    return {
        "recipe": network.recipe,
        "settings": network.settings,
        "cases": {data_set.folder.name: data_set.labelled_cases for data_set in network.data_sets},
        "test_cases": network.test_names,
    }
