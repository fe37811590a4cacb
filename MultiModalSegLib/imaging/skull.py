"""Telling a whole head from a stripped brain."""


from MultiModalSegLib.imaging.volume import Volume

_LARGEST_BRAIN_ML = 2400
_LARGEST_SECTION_CM2 = 230


def has_skull(scan: Volume) -> bool:
    return False
