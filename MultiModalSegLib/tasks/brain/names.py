"""Sequence names of several words, such as "T1 FLAIR" or "T1 post"."""

from collections.abc import Sequence

# After "T2", these name a gradient echo or an echo-planar scan, which shows other contrasts.
_NOT_T2 = {
    *("gre", "ffe", "fl2d", "fl3d", "medic", "merge", "hemo", "haemo", "swi", "swi3d", "swan"),
    *("ciss", "ci3d", "fiesta", "trufi", "ep2d", "dwi", "adc", "perf", "perfusion", "dsc"),
}


def name_scan(words: Sequence[str], inputs: Sequence[str | None], contrast: bool | None) -> str | None:
    """`inputs` are what each word spells, up to the last that spells one. `contrast` is None if unsaid."""
    name = inputs[-1]
    if name == "flair" and inputs[-2:] == ["t1", "flair"]:
        name = "t1"  # "T1 FLAIR" is a T1-weighted sequence
    elif name == "t2" and ("flair" in inputs or "fluid" in words):
        name = "flair"
    elif name == "t2" and _NOT_T2.intersection(words[len(inputs) :]):
        return None
    enhanced = "t1ce" in inputs if contrast is None else contrast
    return "t1ce" if name == "t1" and enhanced else name
