"""Remakes the manual's pictures, by working the Slicer application that MULTIMODALSEG_SLICER names."""

import os
import sys
import tempfile
from argparse import ArgumentParser
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from slicer_app.launch import ROOT, SlicerRun

TABS = ("segment", "correct", "compare", "train")  # each is a function in pictures.py
CASE = "BraTS2021_00495"
CREDIT = (f"Case {CASE} of the RSNA-ASNR-MICCAI BraTS 2021", "data set (Baid et al.), CC BY 4.0.")
_LINE = 14


def credited(screenshot, credit):
    lines = credit if screenshot.width < 700 else [" ".join(credit)]
    picture = Image.new("RGB", (screenshot.width, screenshot.height + _LINE * len(lines) + 4), "white")
    picture.paste(screenshot)
    for number, line in enumerate(lines):
        place = (4, screenshot.height + 2 + _LINE * number)
        ImageDraw.Draw(picture).text(place, line, "dimgrey", ImageFont.load_default(_LINE - 3))
    return picture


def publish(screenshot, credit, file):
    """With its credit below it, and in 256 colours, which makes it a third of the size."""
    credited(screenshot, credit).quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3).save(
        file, optimize=True
    )


def animate(files, credit, file):
    """Each frame's name ends in the x and y of the mouse, which a screenshot does not show."""
    frames = [credited(Image.open(path), credit) for path in files]
    for frame, path in zip(frames, files, strict=True):
        x, y = map(int, path.stem.split("-")[-2:])
        ImageDraw.Draw(frame).polygon([(x, y), (x + 4, y + 18), (x + 14, y + 12)], "white", "black")
    palette = frames[-1].quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=3)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(
        file, save_all=True, append_images=rest, duration=[900] * len(rest) + [2500], loop=0, optimize=True
    )


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help=f"the folder of {CASE}")
    parser.add_argument("--tab", action="append", choices=TABS, help="default: all")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "docs" / "images")
    options = parser.parse_args()
    if options.case.resolve().name != CASE:
        parser.error(f"The manual pictures {CASE} only, whose licence allows it.")
    for tab in options.tab or TABS:
        with tempfile.TemporaryDirectory() as name:
            folder, function = Path(name), f"slicer_app.pictures:{tab}"
            run = SlicerRun(
                [function], folder / "run", os.environ, arguments=[options.case.resolve(), folder]
            )
            try:
                if failure := run.failure_of(function):
                    sys.exit(failure)
            finally:
                run.stop()
            credit = ("The scans are made-up balls.",) if tab == "train" else CREDIT
            if frames := sorted(folder.glob("frame-*.png")):
                animate(frames, credit, options.output / f"{tab}.gif")
            for file in set(folder.glob("*.png")) - set(frames):
                publish(Image.open(file), credit, options.output / file.name)


if __name__ == "__main__":
    main()
