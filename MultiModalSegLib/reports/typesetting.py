"""Tables as LaTeX and as Markdown. Names come from users, so none is read as markup."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise

from MultiModalSegLib.messages import printable
from MultiModalSegLib.reports.comparison_tables import Cell, Table

_ROWS_ON_A_PAGE = 32

# Only what LaTeX sets with no package, in any engine and font encoding.
_SYMBOLS = {sign: f"\\{sign}" for sign in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "[": "{[}",  # at a row's start, these two would belong to the line break before it
    "*": "{*}",
    "±": r"$\pm$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{MICRO SIGN}": r"$\mu$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{LATIN SMALL LETTER DOTLESS I}": r"\i{}",
}
_SYMBOLS |= {
    letter: f"\\{name}{{}}"
    for letter, name in zip("ßæÆœŒøØłŁ", ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"), strict=True)
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_GREEK = re.compile("GREEK SMALL LETTER ((?!OMICRON)[A-Z]+)")


def latex_of(tables: Sequence[Table]) -> str:
    """For \\input into any document; it needs no package. A table that is too long for a page is split."""
    return "\n".join(
        "\n".join(_latex_lines(table, start)) + "\n"
        for table in tables
        for start in range(0, len(table.rows), _ROWS_ON_A_PAGE)
    )


def _latex_lines(table: Table, start: int) -> Iterator[str]:
    def line(cells: Sequence[Cell]) -> str:
        texts = (
            f"\\textbf{{{latex_text(one.text)}}}" if one.strong else latex_text(one.text) for one in cells
        )
        return " & ".join(texts) + r" \\"

    rows = table.rows[start : start + _ROWS_ON_A_PAGE]
    caption = f"{table.title}, continued." if start else f"{table.title}. {table.caption}"
    yield from (
        r"\begin{table}[htbp]",
        r"\centering\small\setlength{\tabcolsep}{5pt}\renewcommand{\arraystretch}{1.15}",
        f"\\caption{{{latex_text(caption)}}}",
        r"\smallskip",
    )
    yield f"\\begin{{tabular}}{{{'l' * table.names}{'r' * (len(table.columns) - table.names)}}}"
    yield from (r"\hline", line([Cell(title) for title in table.columns]), r"\hline", line(rows[0]))
    for above, row in pairwise(rows):
        yield from [line([Cell(""), *row[1:]])] if row[0] == above[0] else [r"\hline", line(row)]
    yield from (r"\hline", r"\end{tabular}", r"\end{table}")


def latex_text(text: str) -> str:
    """ASCII. A character that plain LaTeX lacks is written as its number, so that no two names look alike."""
    text = unicodedata.normalize("NFC", _one_line(text))
    pieces = [_latex_character(character) for character in text]
    for hyphen in re.finditer(r"-(?=-)", text):  # two would make a dash
        pieces[hyphen.start()] = "-{}"
    for minus in re.finditer(r"(?:^|(?<= to ))-(?=\d)", text):
        pieces[minus.start()] = "$-$"
    return "".join(pieces)


def _latex_character(character: str) -> str:
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    letter, marks = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and marks in _ACCENTS:
        return f"\\{_ACCENTS[marks]}{{{letter}}}"
    if "\N{GREEK SMALL LETTER ALPHA}" <= character <= "\N{GREEK SMALL LETTER OMEGA}" and (
        greek := _GREEK.fullmatch(unicodedata.name(character))
    ):
        return f"$\\{greek[1].lower().replace('lamda', 'lambda')}$"
    return f"{{[}}U+{ord(character):04X}]"


def markdown_of(tables: Sequence[Table]) -> str:
    def line(cells: Sequence[Cell]) -> str:
        texts = (
            f"**{_markdown_text(one.text)}**" if one.strong else _markdown_text(one.text) for one in cells
        )
        return f"| {' | '.join(texts)} |"

    paragraphs = []
    for table in tables:
        rule = "|" + "---|" * table.names + "---:|" * (len(table.columns) - table.names)
        lines = [line([Cell(title) for title in table.columns]), rule, *map(line, table.rows)]
        paragraphs += [f"## {_markdown_text(table.title)}", "\n".join(lines), _markdown_text(table.caption)]
    return "\n\n".join(paragraphs) + "\n"


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&$@^]", r"\\\g<0>", _one_line(text))


def _one_line(text: str) -> str:
    return printable(re.sub(r"[\s\x00-\x20\x7f]+", " ", text).strip())
