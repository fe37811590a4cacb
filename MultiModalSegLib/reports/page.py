"""What a report's page holds. `writing.write_report` sets the same description as PDF or as HTML.

All text is plain, and stays text whatever characters it holds.
"""

from dataclasses import dataclass, field

from MultiModalSegLib import __version__
from MultiModalSegLib.models.spec import RESEARCH_ONLY

Colour = tuple[int, int, int]
FOOTER = f"{RESEARCH_ONLY} Report by MultiModalSeg {__version__}."


@dataclass(frozen=True)
class Picture:
    jpeg: bytes = field(repr=False)  # as `slices.slice_picture` draws it; empty for a blank tile
    caption: str
    warning: str = ""  # stands out below the caption
    title: str = ""  # stands above it


@dataclass(frozen=True)
class Pictures:
    pictures: tuple[Picture, ...]  # all square
    columns: int = 3
    legend: tuple[tuple[str, Colour], ...] = ()


@dataclass(frozen=True)
class Table:
    title: str
    cells: tuple[tuple[str, ...], ...]  # the headings, then the rows
    note: str = ""
    text_columns: int = 1  # these come first and are set left; the figures are set right


@dataclass(frozen=True)
class Curve:
    name: str
    colour: Colour
    x: tuple[float, ...]
    y: tuple[float, ...]


@dataclass(frozen=True)
class Plot:
    title: str
    x_title: str
    y_title: str
    curves: tuple[Curve, ...]
    x_ticks: tuple[tuple[float, str], ...] = ()  # in place of round numbers
    marks: tuple[tuple[float, str], ...] = ()  # named upright lines


@dataclass(frozen=True)
class Plots:
    plots: tuple[Plot, ...]  # side by side


Block = Pictures | Table | Plots


@dataclass(frozen=True)
class Page:
    title: str
    facts: tuple[tuple[str, str], ...] = ()
    warnings: tuple[str, ...] = ()
    blocks: tuple[Block, ...] = ()  # from top to bottom
    small_print: tuple[str, ...] = ()  # such as how the figures were taken
    footer: str = FOOTER
