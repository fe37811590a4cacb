"""What the words of a name or description say about contrast agent, in the languages that scanners speak."""

# ruff: noqa: RUF001
import re
import unicodedata
from collections.abc import Sequence

# These state contrast wherever they stand.
_AGENT = (
    "ce|gd|gad|gado|gadolin[a-z]+|gado(?:vist|butrol|ter[a-z]+|benate|pent[a-z]+|diamide|xetate|piclenol)"
    "|gadavist|dotarem|magnevist|multihance|prohance|omniscan|clariscan|optimark|primovist|eovist|elucirem"
    "|vueway|omnipaque|ultravist|iomeron|visipaque|isovue|km|mdc|contrast[eo]?|contrasted|kontrast[a-zı]{0,6}"
    "|контраст[а-я]{0,7}|ку|增强|増強|造影|조영(?:증강)?"
)
# Before the sequence's name, these more likely belong to the case or the visit.
_WEAK_AGENT = "c|cm|contr|inj|injection|injecte|injected|enh|enhanced|post"
_SHORT_AGENT = "con|cont|iv"  # these count only beside another word about contrast
_DENIAL = (
    "pre|prae|non|no|not|without|wo|wout|w o|before|ohne|vor|kein|sans|avant|sin|sem|antes|senza|prima|zonder"
    "|voor|utan|uden|uten|ilman|bez|przed|без|до|minus"
)
_LONE_DENIAL = "pre|prae|wo|w o|without|ohne|sans|senza"  # these need no agent after them
_PLAIN = "nativ[eoa]?|natif|unenhanced|plain|nc|blanco|basale|kontrasts[iı]z|натив[а-я]{0,4}|平扫|平掃|単純"
_WITH = "w|with|mit|avec|com|met|med|pos|apres|nach|dopo|plus"
_OF = "de|di|du|del"
_VISIT = "op|operative|surgery|rt|rx|tx|treatment|therapy|chemo|radiation|resection|biopsy|fs|fat|fatsat"

CONTRAST_WORD = re.compile("|".join((_AGENT, _WEAK_AGENT, _SHORT_AGENT, _DENIAL, _PLAIN, _WITH)))
_ANY_AGENT = f"(?:{_AGENT}|{_WEAK_AGENT}|{_SHORT_AGENT})"
_BOTH = "(?:w|with|mit|avec|con|pre) (?:(?:and|und|et|y) )?(?:wo|w o|without|ohne|sans|sin|post)"
_PHRASE = re.compile(
    rf"(?<!\S)(?:(?P<visit>(?:pre|post) (?:{_VISIT}))"
    rf"|(?P<both>{_BOTH}(?: {_ANY_AGENT})*)"
    rf"|(?P<denied>s (?:c|contraste)|o km|(?:{_DENIAL})(?: (?:(?:{_OF}) )?{_ANY_AGENT})+"
    rf"|{_ANY_AGENT} (?:minus|yok|なし)|{_PLAIN})"
    rf"|(?P<stated>(?:(?:{_WITH}|{_ANY_AGENT}) (?:(?:{_OF}) )?){{0,3}}(?:{_AGENT})|plus c)"
    rf"|(?P<weak>(?:(?:{_WITH}) )?(?:{_WEAK_AGENT})(?: (?:{_SHORT_AGENT}))?)"
    rf"|(?P<lone>{_LONE_DENIAL})(?! (?:{_VISIT})\b))(?!\S)"
)


def folded(word: str) -> str:
    """In lower case, and without the accents of Latin letters."""
    apart = unicodedata.normalize("NFKD", word).casefold()
    return unicodedata.normalize("NFC", re.sub(r"(?<=[a-z])[\u0300-\u036f]+", "", apart))


def stated_contrast(words: Sequence[str], start: int = 0) -> tuple[bool | None, set[int]]:
    """Whether folded words state contrast or deny it, and which words do. None if neither, or both.

    `start` is the place of the first word after the sequence's name.
    """
    text = " ".join(words)
    found: dict[str, set[int]] = {}
    for phrase in _PHRASE.finditer(text):
        first = text.count(" ", 0, phrase.start())
        kind = phrase.lastgroup or ""
        places = range(first, first + phrase[0].count(" ") + 1)
        # Before the sequence's name, "NC" and the like belong to the case's.
        names_agent = kind == "stated" or any(re.fullmatch(_AGENT, words[place]) for place in places)
        describes = places.stop == start - 1 and len(words[places[-1]]) > 2 and kind == "denied"
        if kind != "visit" and (first >= start or names_agent or describes):
            found.setdefault(kind, set()).update(places)
    stated = "stated" in found or "weak" in found
    denied = "denied" in found or ("lone" in found and "stated" not in found)
    sure = stated != denied and "both" not in found
    return (stated if sure else None), set().union(*found.values())
