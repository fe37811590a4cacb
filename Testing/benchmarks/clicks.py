"""Dice against the number of simulated clicks, each at the deepest point of the largest remaining error."""

import json
import tempfile
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from MultiModalSegLib import InputError, segment
from MultiModalSegLib.correction.corrector import Corrector
from MultiModalSegLib.correction.reach import among, touched_voxels
from MultiModalSegLib.correction.scans import ClickScans
from MultiModalSegLib.correction.simulated_user import next_click
from MultiModalSegLib.data.clicks import Click
from MultiModalSegLib.data.volume import Volume, bounding_box
from MultiModalSegLib.evaluation.metrics import dice
from MultiModalSegLib.labels.label_maps import read_label_map
from MultiModalSegLib.progress import SILENT
from MultiModalSegLib.spatial.resampling import labels_on
from MultiModalSegLib.workflows.correction_case import open_case

RECIPES = Path(__file__).parents[2] / "recipes"
CLICKS, OFF_MM = 10, 3
# By data set: its title, its validation list, its convention, and what is clicked on and scored.
SETS = {
    "brain": ("Brains", "brain", None, ("WT", "TC", "ET")),
    "brain_lgg": ("Raw heads", "brain-lgg", "whole-tumour", ("WT",)),
    "heart_mr_child": ("Children's hearts", "heart", "hvsmr", ("LV", "RV", "LA", "RA", "PA")),
    "heart_ct": ("Heart CT", "heart", None, ("MYO", "LV", "RV", "LA", "RA", "AA", "PA")),
}


def curve(corrector, start, truth, off_mm):
    """The mean Dice before the first click and after each."""
    labels, task = Volume(start.voxels_zyx.copy(), start.grid), corrector.task
    rng, clicks, scores = np.random.default_rng(0), [], []
    box = labels.grid.whole
    while True:
        box = bounding_box(np.logical_or.reduce([labels.voxels_zyx > 0, *truth.values()])) or box
        seen, wanted = labels.cropped(box), {name: mask[box] for name, mask in truth.items()}
        scores.append(np.mean([dice(among(seen.voxels_zyx, task.values(n)), m) for n, m in wanted.items()]))
        if len(scores) > CLICKS or not (click := next_click(seen, wanted, task)):
            return scores + scores[-1:] * (CLICKS + 1 - len(scores))
        direction = rng.normal(size=3)
        place = click.places_lps_mm[0] + off_mm * direction / np.linalg.norm(direction)
        click = Click.of((click.action, click.structure, place))
        for voxel in touched_voxels(click, labels.grid):  # none for a click beside the scan, which is lost
            corrector.apply(labels, click, clicks)
            clicks.append(click)
            assert (labels.voxels_zyx[*voxel] in task.values(click.structure)) == click.adds


def curves_of(folder, results, convention, names):
    """For exact clicks, and for those that are off. A result that is not in `results` is made."""
    result = results / f"{folder.name}.nii.gz"
    modality = {"heart_ct": "ct", "heart_mr_child": "mr"}.get(folder.parent.name)
    if not result.exists():
        segment(folder, result, modality=modality)
    case = open_case(result, folder, modality=modality)
    corrector = Corrector(case.model, ClickScans.of(case.exam, case.model, SILENT), case.undivided)
    start, reference = case.labels.volume, read_label_map(case.case.labels, convention=convention)
    truth = {name: labels_on(reference.mask(name), start.grid) > 0 for name in names}
    return [curve(corrector, start, truth, off_mm) for off_mm in (0, OFF_MM)]


def print_table(curves):
    print(
        f"| Cases | Before | 1 click | 5 | 10 | Error removed by 5 | by 10 | {OFF_MM} mm off | Worst case |"
    )
    for title, cases in curves.items():
        scores = np.array(list(cases.values()))  # cases, exact and off, clicks
        means = scores.mean(axis=0)
        exact, off = (means - means[:, :1]) / (1 - means[:, :1])
        worst = (scores[:, 0, [5, 10]] - scores[:, 0, :1]).min()
        cells = [f"{title} ({len(cases)})", *(f"{means[0, n]:.3f}" for n in (0, 1, 5, 10))]
        cells += [f"{exact[5]:.0%}", f"{exact[10]:.0%}", f"{off[5]:.0%}, {off[10]:.0%}", f"{worst:+.3f}"]
        print(f"| {' | '.join(cells)} |")


def draw(curves, file):
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.4), 100, layout="constrained")
    axes = figure.subplots()
    for title, cases in curves.items():
        exact, off = np.mean(list(cases.values()), axis=0)
        (line,) = axes.plot(exact, marker="o", markersize=3, label=f"{title} ({len(cases)})")
        axes.plot(off, linestyle=":", color=line.get_color())
    axes.plot([], linestyle=":", color="grey", label=f"Clicks {OFF_MM} mm off")
    axes.set(xlabel="Clicks", ylabel="Mean Dice", xticks=range(CLICKS + 1))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(file)


def main():
    parser = ArgumentParser(prog="python -m benchmarks.clicks", description=__doc__)
    parser.add_argument("data", type=Path, help=f"a folder that holds any of {', '.join(SETS)}")
    parser.add_argument("--results", type=Path, help="keeps the starting labels, as CASE.nii.gz")
    parser.add_argument("--set", action="append", choices=SETS, help="default: all")
    parser.add_argument("--json", type=Path, help="write each case's curves")
    parser.add_argument("--picture", type=Path, help="draw the mean curves")
    options, curves = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.set or SETS:
            title, listed, convention, names = SETS[name]
            for case in (RECIPES / f"{listed}-validation.txt").read_text().split():
                if not (folder := options.data / name / case).is_dir():
                    continue
                try:
                    found = curves_of(folder, options.results or Path(temporary), convention, names)
                    curves.setdefault(title, {})[case] = found
                except InputError as error:
                    print(f"{case} is left out. {error}")
    print_table(curves)
    if options.json:
        options.json.write_text(json.dumps(curves))
    if options.picture:
        draw(curves, options.picture)


if __name__ == "__main__":
    main()
