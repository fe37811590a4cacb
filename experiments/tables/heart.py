"""The thesis' Tables 1 to 3, and the dead activations of its Figure 18."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from experiments.plans import Experiment
from experiments.tables.markdown import MISSING, beside, table
from experiments.tables.scores import MEAN, dice_scores

TITLE = "Single and dual streams for the heart (the thesis, chapter 3)"
PAPER = "The thesis tested on a tenth of MM-WHS, whose MR has all seven structures labelled."

_TABLES = {"ct": 1, "mr": 2}


def sections(experiment: Experiment, results: Mapping[str, Any], paper: Mapping[str, Any]) -> Iterator[str]:
    titles = {network.name: network.title for network in experiment.networks}
    structures, changes = paper["columns"][1:-1], []
    for data_set in experiment.data_sets:
        name, (modality,) = data_set.folder.name, data_set.test_cases[0].scans
        scores = dice_scores(results["data_sets"][name]["rows"], structures)
        ours = {model: {key: fmean(dices) for key, dices in own.items()} for model, own in scores.items()}
        single, *duals = ours.values()
        labelled = [structure for structure in structures if structure in single]
        columns = [*labelled, MEAN] if len(labelled) > 1 else labelled

        yield f"## Table {_TABLES[modality]}: Dice on `{name}`"
        if labelled != structures:
            yield (
                f"This {modality.upper()} is only partly labelled, and is not the thesis' data set. Figures "
                f"on both sides of the slash cover {', '.join(labelled)} alone."
            )
        rows = []
        for model, own in ours.items():
            theirs = _published(paper["columns"], paper[modality][model], labelled)
            rows.append([titles[model], *(beside(f"{own[c]:.3f}", f"{theirs[c]:.3f}") for c in columns)])
        yield table(["Network", *columns], rows)

        theirs = _published(paper["columns"], paper["change"][modality], labelled)
        gains = {c: fmean(dual[c] for dual in duals) - single[c] for c in columns}
        cells = {c: beside(f"{gain:+#.2g}", f"{theirs[c]:+#.2g}") for c, gain in gains.items()}
        changes.append([f"`{name}`", *(cells.get(c, MISSING) for c in (*structures, MEAN))])

    yield "## Table 3: the dual streams' mean Dice less the single stream's"
    yield table(["Data set", *structures, MEAN], changes)
    yield "## Dead activations"
    yield (
        "Channels that stay at the ELU's floor throughout one test scan, out of all those that it passes. "
        "The thesis gives its counts only as a chart, and found the fewest in its best networks: DV3 on CT "
        "and DV4 on MR. The plots in `inspections` show each layer."
    )
    counts = [[title, *(_dead(results["networks"][n], m) for m in _TABLES)] for n, title in titles.items()]
    yield table(["Network", *map(str.upper, _TABLES)], counts)


def _published(columns: Sequence[str], figures: Sequence[float], labelled: Sequence[str]) -> dict[str, float]:
    row = dict(zip(columns, figures, strict=True))
    return row if labelled == columns[1:-1] else row | {MEAN: fmean(row[name] for name in labelled)}


def _dead(inspection: Mapping[str, Any], modality: str) -> str:
    runs = [run for run in inspection["dead"] if run["case"].endswith(f"({modality})")]
    if not runs:
        return MISSING
    dead, channels = (sum(layer[key] for layer in runs[0]["layers"]) for key in ("dead", "channels"))
    return f"{dead} of {channels}"
