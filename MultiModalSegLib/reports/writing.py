"""Writing pages into one file, as PDF or as HTML that needs no other file."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path

from MultiModalSegLib.messages import printable, require
from MultiModalSegLib.reports.page import Page, Plots
from MultiModalSegLib.storage import whole_or_nothing

_ENDINGS = (".pdf", ".html", ".htm")


def check_report_name(path: Path) -> None:
    require(path.suffix.lower() in _ENDINGS, f"Cannot write {path}: a report's name ends in .pdf or .html.")


def write_report(pages: Sequence[Page], path: Path) -> None:
    """In a PDF each page is one sheet of A4, and is scaled down if it holds more."""
    check_report_name(path)
    if path.suffix.lower() == ".pdf":
        from MultiModalSegLib.reports.pdf import pdf_of

        content = pdf_of(pages)
    else:
        content = html_of(pages)
    with whole_or_nothing(path) as draft:
        draft.write_bytes(content)


def html_of(pages: Sequence[Page]) -> bytes:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "base64": lambda data: b64encode(data).decode(),
        "png": plots_picture,
    }
    template = environment.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return printable(template.render(pages=pages)).encode()


def plots_picture(row: Plots) -> bytes:
    from MultiModalSegLib.reports.plots import plots_png  # only a page with plots waits for matplotlib

    return plots_png(row)
