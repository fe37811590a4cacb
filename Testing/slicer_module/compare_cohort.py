"""Runs a cohort through the Compare panel under the stand-in, prints its table and exports its figures.

PYTHONPATH=Testing python -m slicer_module.compare_cohort FOLDER --model A --model B -o RESULTS [--cases LIST]
"""

from argparse import ArgumentParser
from pathlib import Path

from MultiModalSegLib.cli.text import table
from slicer_module.driver import opened_module

SHOWN = ("Structure", "Model", "Dice", "HD95 (mm)", "Cases")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", action="append", required=True, help="a name in the catalogue")
    parser.add_argument("--cases", default="", help="a text file, or names with commas")
    parser.add_argument("-o", "--output", type=Path, required=True, help="also gets the export, panel.csv")
    options = parser.parse_args()
    with opened_module() as panel:
        panel.compare_models(options.model)
        panel.choose_cohort(options.folder.resolve(), options.output.resolve(), options.cases)
        panel.compare()
        panel.export_csv(options.output / "panel.csv")
        print(table([SHOWN, *([row[title] for title in SHOWN] for row in panel.scores())]))
        print(panel.text("resultLabel"))


if __name__ == "__main__":
    main()
