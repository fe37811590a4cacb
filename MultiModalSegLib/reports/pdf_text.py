"""Plain text in any script, as ReportLab's markup."""

import re
import unicodedata
from contextlib import suppress
from functools import cache
from itertools import groupby
from xml.sax.saxutils import escape

from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont

from MultiModalSegLib.reports.fonts import font_file

REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"
# Fonts that PDF viewers supply themselves, by an encoding that holds the same characters.
_EAST_ASIAN = {"gbk": "STSong-Light", "cp932": "HeiseiKakuGo-W5", "cp949": "HYGothic-Medium"}


@cache
def load_fonts() -> frozenset[int]:
    """Return the characters that both weights hold."""
    fonts = TTFont(REGULAR, font_file()), TTFont(BOLD, font_file(bold=True))
    for font in fonts:
        pdfmetrics.registerFont(font)
    return frozenset(fonts[0].face.charToGlyph.keys() & fonts[1].face.charToGlyph.keys())


def markup(text: str) -> str:
    """A character that no font holds is written as its number, so that two names never look alike."""
    text = unicodedata.normalize("NFC", re.sub(r"[\x00-\x20\x7f]+", " ", text))
    if any(unicodedata.bidirectional(character) in ("R", "AL") for character in text):
        from bidi import get_display

        text = get_display(text, base_dir="L")
    runs = []
    for font, characters in groupby(text, _font_for):
        run = "".join(characters)
        if font is None:
            runs.append("".join(f"[U+{ord(character):04X}]" for character in run))
        else:
            runs.append(f'<font name="{font}">{escape(run)}</font>' if font else escape(run))
    return "".join(runs)


@cache
def _font_for(character: str) -> str | None:
    """Empty for the paragraph's own."""
    if ord(character) in load_fonts():
        return ""
    for encoding, name in _EAST_ASIAN.items():
        with suppress(UnicodeEncodeError):
            if len(character.encode(encoding)) > 1:
                pdfmetrics.registerFont(UnicodeCIDFont(name))
                return name
    return None
