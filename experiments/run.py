"""Repeat the experiments of the thesis and of ScaleNets, and write their tables beside the papers'.

Run the same command again to resume, or several times at once to share out the networks.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from experiments.plans import EXPERIMENTS, SCALES, Experiment, plan_experiment
from experiments.scoring import score_experiment
from experiments.sharing import attempt
from experiments.tables.page import write_page
from experiments.training import is_trained, train_network
from MultiModalSegLib.cli.options import add_device
from MultiModalSegLib.messages import InputError, Note
from MultiModalSegLib.process import reuse_freed_memory
from MultiModalSegLib.progress import Reporter
from MultiModalSegLib.training.recipe import parse_setting


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parse(arguments)
    try:
        overrides = dict(map(parse_setting, given.set))
        experiments = [
            plan_experiment(name, given.data, given.out, given.scale, overrides, given.test_cases)
            for name in dict.fromkeys(given.only or EXPERIMENTS)
        ]
        succeeded = [_run(experiment, given.device) for experiment in experiments]
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0 if all(succeeded) else 2


def _parse(arguments: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA", help="holds brain, heart_ct* and heart_mr*")
    parser.add_argument("out", type=Path, metavar="OUT", help="gets the models, comparisons and tables")
    parser.add_argument("--scale", choices=SCALES, default="small", help="full is the papers' own")
    parser.add_argument("--only", choices=EXPERIMENTS, action="append", help="may be repeated")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="as in train, for every network"
    )
    parser.add_argument(
        "--test-cases", type=Path, metavar="FILE", help="a list to use in place of recipes/*-validation.txt"
    )
    add_device(parser)
    return parser.parse_args(arguments)


def _run(experiment: Experiment, device: str) -> bool:
    """Whichever process finishes the last network goes on to the tables."""
    succeeded = [
        attempt(experiment.folder, network.name, partial(train_network, experiment, network, device))
        for network in experiment.networks
    ]
    if all(succeeded) and all(is_trained(experiment, network) for network in experiment.networks):
        return attempt(experiment.folder, "tables", partial(_conclude, experiment, device))
    return all(succeeded)


def _conclude(experiment: Experiment, device: str, reporter: Reporter) -> None:
    if not experiment.results_file.exists():
        score_experiment(experiment, device, reporter)
    reporter.notice(Note(f"Wrote {write_page(experiment)}"))


if __name__ == "__main__":
    reuse_freed_memory()
    sys.exit(main())
