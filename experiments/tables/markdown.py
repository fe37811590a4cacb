"""Tables and their cells."""

from collections.abc import Iterable, Sequence

MISSING = "-"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head, *body = (f"| {' | '.join(map(str, row))} |" for row in (headings, *rows))
    return "\n".join([head, "|" + "---|" * len(headings), *body])


def beside(ours: str, published: str) -> str:
    return f"{ours} / {published}"
