"""What `segment` knew of a result that its labels do not show. It travels in the result's header."""

import json
import re
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from MultiModalSegLib.data.midline import Midline
from MultiModalSegLib.data.volume import Grid
from MultiModalSegLib.messages import Note
from MultiModalSegLib.schema import parse, to_json

_TAG = "MultiModalSeg.Remarks:"
_MOST_BYTES = 2**20


@dataclass(frozen=True)
class Remarks:
    warnings: tuple[Note, ...] = ()
    midline: Midline | None = None


def remarks_tag(remarks: Remarks, grid: Grid) -> str:
    """Text to follow the provenance record. It is packed, so that no reader takes it for anything else."""
    if remarks == Remarks():
        return ""
    content = to_json([remarks, grid.turned_upright().zyx_to_lps.round(6)])
    return f"|{_TAG}{b64encode(zlib.compress(content.encode())).decode()}"


def remarks_in(header: Mapping[str, str], grid: Grid) -> Remarks:
    """Places are dropped if another program has since put the labels elsewhere."""
    for found in filter(None, (re.search(rf"{_TAG}([\w+/=]+)", text) for text in header.values())):
        with suppress(ValueError, TypeError, zlib.error):  # some programs cut a header's long lines short
            content, matrix = json.loads(zlib.decompressobj().decompress(b64decode(found[1]), _MOST_BYTES))
            remarks, upright = parse(Remarks, content, "The header"), grid.turned_upright()
            if upright.matches(Grid(upright.shape_zyx, np.array(matrix, float).reshape(4, 4))):
                return remarks
            return Remarks(tuple(replace(note, place_lps_mm=None) for note in remarks.warnings))
    return Remarks()
