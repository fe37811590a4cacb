"""Pages as PDF, one sheet of A4 each."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

from reportlab import platypus, rl_config
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import mm
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from MultiModalSegLib.messages import printable
from MultiModalSegLib.reports.page import Block, Page, Pictures, Plots, Table
from MultiModalSegLib.reports.pdf_text import BOLD, REGULAR, load_fonts, markup
from MultiModalSegLib.reports.writing import plots_picture

_MARGIN = 14 * mm
_WIDTH = A4[0] - 2 * _MARGIN
_GAP = 1.5 * mm
_BLUE, _GREY = "#1f3a5f", "#555555"
_BODY = ParagraphStyle("body", fontName=REGULAR, fontSize=8, leading=10)
_TITLE = _BODY.clone("title", fontName=BOLD, fontSize=15, leading=19, textColor=_BLUE)
_HEADING = _BODY.clone("heading", fontName=BOLD, fontSize=9, leading=12, textColor=_BLUE, spaceBefore=2 * mm)
_LABEL = _BODY.clone("label", textColor=_GREY)
_SMALL = _LABEL.clone("small", fontSize=6.8, leading=8.5, spaceBefore=0.8 * mm)
_STRONG = _BODY.clone("strong", fontName=BOLD, fontSize=7.5)
_TIGHT = [("VALIGN", (0, 0), (-1, -1), "TOP")]
_TIGHT += [(f"{side}PADDING", (0, 0), (-1, -1), 1.2) for side in ("TOP", "BOTTOM")]  # type: ignore[misc]
_FLUSH = [*_TIGHT, *((f"{side}PADDING", (0, 0), (-1, -1), 0) for side in ("LEFT", "RIGHT"))]

rl_config.useA85 = 0  # pictures stay binary; coding them as text is slow


def pdf_of(pages: Sequence[Page]) -> bytes:
    load_fonts()
    canvas = Canvas(file := io.BytesIO(), A4, initialFontName=REGULAR)
    canvas.setTitle(printable(pages[0].title))
    canvas.setAuthor("")
    canvas.setSubject("")
    canvas.setCreator("MultiModalSeg")
    for page in pages:
        footer = _paragraph(page.footer, _STRONG)
        foot = _MARGIN + footer.wrap(_WIDTH, A4[1])[1] + _GAP
        footer.drawOn(canvas, _MARGIN, _MARGIN)
        canvas.setStrokeColor(_GREY)
        canvas.line(_MARGIN, foot, _MARGIN + _WIDTH, foot)
        room = A4[1] - _MARGIN - foot - _GAP
        content = platypus.KeepInFrame(_WIDTH, room, list(_flowables(page)), "shrink", hAlign="CENTER")
        content.drawOn(canvas, _MARGIN, A4[1] - _MARGIN - content.wrapOn(canvas, _WIDTH, room)[1])
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def _flowables(page: Page) -> Iterator[Any]:
    yield _paragraph(page.title, _TITLE)
    yield platypus.HRFlowable("100%", 1.2, color=_BLUE, spaceAfter=_GAP)
    facts = [cell for name, value in page.facts for cell in (_paragraph(name, _LABEL), _paragraph(value))]
    if facts:
        yield platypus.Table(_in_rows(facts, 4), ["13%", "37%"] * 2, style=_FLUSH)
    if page.warnings:
        style = [
            *_TIGHT,
            ("BACKGROUND", (0, 0), (-1, -1), "#fff4dc"),
            ("LINEBEFORE", (0, 0), (0, -1), 2.5, "#d08700"),
        ]
        yield platypus.Table(
            [[_paragraph(one)] for one in page.warnings], ["100%"], style=style, spaceBefore=_GAP
        )
    for block in page.blocks:
        yield from _block(block)
    yield platypus.Spacer(0, _GAP)
    yield from (_paragraph(text, _SMALL) for text in page.small_print)


def _block(block: Block) -> Iterator[Any]:
    if isinstance(block, Pictures):
        yield from _pictures(block)
    elif isinstance(block, Plots):
        yield platypus.Spacer(0, _GAP)
        yield platypus.Image(io.BytesIO(plots_picture(block)), _WIDTH, _WIDTH, kind="proportional")
    else:
        yield from (_paragraph(block.title, _HEADING), _table(block), _paragraph(block.note, _SMALL))


def _pictures(block: Pictures) -> Iterator[Any]:
    side, warned = (_WIDTH + _GAP) / block.columns - _GAP, _SMALL.clone("warned", textColor="#a34700")
    tiles = [
        [
            platypus.Image(io.BytesIO(one.jpeg), side, side) if one.jpeg else platypus.Spacer(side, side),
            _paragraph(one.title, _STRONG),
            _paragraph(one.caption, _SMALL),
            _paragraph(one.warning, warned),
        ]
        for one in block.pictures
    ]
    if tiles:
        widths = [side + _GAP] * (block.columns - 1) + [side]
        yield platypus.Table(_in_rows(tiles, block.columns), widths, style=_FLUSH, spaceBefore=_GAP)
    keys = [
        f'<font color="#{bytes(colour).hex()}">■</font>&nbsp;{markup(name)}&nbsp;&nbsp;&nbsp;'
        for name, colour in block.legend
    ]
    yield platypus.Paragraph(" ".join(keys), _BODY)


def _table(table: Table) -> Any:
    def cell(text: str, row: int, column: int) -> Any:
        style = _BODY.clone(
            "cell", fontName=REGULAR if row else BOLD, fontSize=_BODY.fontSize if row else 7.2
        )
        return _paragraph(text, style if column < table.text_columns else style.clone("", alignment=TA_RIGHT))

    cells = [[cell(text, r, c) for c, text in enumerate(row)] for r, row in enumerate(table.cells)]
    needs = [
        max(stringWidth(printable(text), REGULAR, _BODY.fontSize) for text in column) + 5 * mm
        for column in zip(*table.cells, strict=True)
    ]
    style = [
        *_TIGHT,
        *((f"{side}PADDING", (0, 0), (-1, -1), 3) for side in ("LEFT", "RIGHT")),
        ("BACKGROUND", (0, 0), (-1, 0), "#eef2f7"),
        ("LINEBELOW", (0, 0), (-1, -1), 0.3, "#cccccc"),
    ]
    return platypus.Table(cells, [f"{100 * need / sum(needs)}%" for need in needs], style=style)


def _paragraph(text: str, style: ParagraphStyle = _BODY) -> Any:
    return platypus.Paragraph(markup(text), style)


def _in_rows(cells: list[Any], columns: int) -> list[list[Any]]:
    cells = cells + [""] * (-len(cells) % columns)
    return [cells[start : start + columns] for start in range(0, len(cells), columns)]
