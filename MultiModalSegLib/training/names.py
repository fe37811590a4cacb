"""Names that users give to things that become files."""

import re

from MultiModalSegLib.schema import require


def require_plain_name(name: str, what: str) -> None:
    require(
        re.fullmatch(r"\w[\w .+-]*", name), f"{name!r} cannot name {what}. Use letters, digits and dashes."
    )
