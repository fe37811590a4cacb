"""How each structure and lesion changed between two exams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from MultiModalSegLib.data.declaration import declaration_of
from MultiModalSegLib.measures.diameters import Point
from MultiModalSegLib.measures.matching import Lesions, lesion_points, match_lesions
from MultiModalSegLib.measures.rows import Measure
from MultiModalSegLib.measures.timepoint import Timepoint, carried, mean_at

Status = Literal["matched", "new", "gone"]
# A lesion that only one exam has is "faint" if the model nearly found it in the other, and "unseen" if it
# lies beyond the other's scans. A "speck" is too small to tell from a model's noise. None is new, or gone.
Remark = Literal["merged", "split", "faint", "unseen", "speck"]

SPECK_ML = 0.05
_NEARLY_HELD = 0.1  # the mean probability within the lesion
_ODDS_APART = 300  # the same scans, taken again, moved a speck's odds 40-fold
_LEAST_SEEN = 0.5


@dataclass(frozen=True)
class Change:
    structure: str
    title: str
    lesion: int | None  # None for the whole structure, else 1, 2, ... by size
    earlier: tuple[Measure, ...]  # its rows in each exam, the largest first; several if merged or split
    later: tuple[Measure, ...]
    status: Status | None = None
    remark: Remark | None = None
    centre_lps_mm: Point | None = None  # in the later exam

    @property
    def earlier_ml(self) -> float:
        return sum((row.volume_ml for row in self.earlier), 0.0)

    @property
    def later_ml(self) -> float:
        return sum((row.volume_ml for row in self.later), 0.0)

    @property
    def change_percent(self) -> float | None:
        """None where there is nothing to compare with."""
        if self.remark in ("faint", "unseen", "speck"):
            return None
        return percent_change(self.earlier_ml, self.later_ml)

    @property
    def side(self) -> str | None:
        return (*self.later, *self.earlier)[0].side

    def as_row(self) -> dict[str, Any]:
        row: dict[str, Any] = {
            "structure": self.structure,
            "lesion": self.lesion,
            "earlier_ml": self.earlier_ml,
            "later_ml": self.later_ml,
            "change_percent": self.change_percent,
        }
        if self.lesion is None:
            row["at_least"] = any(one.at_least for one in (*self.earlier, *self.later))
        else:
            row |= {"status": self.status, "remark": self.remark, "side": self.side}
            row["centre_lps_mm"] = [round(mm, 2) for mm in self.centre_lps_mm or ()]
            for when, rows in (("earlier", self.earlier), ("later", self.later)):
                row[f"{when}_lesions"] = [one.lesion for one in rows]
                for key in ("longest_mm", "perpendicular_mm", "measurable"):
                    row[f"{when}_{key}"] = getattr(rows[0], key) if rows else None
                row[f"{when}_product_mm2"] = product_mm2(rows)
            products = product_mm2(self.earlier), product_mm2(self.later)
            is_comparable = self.change_percent is not None
            row["product_change_percent"] = percent_change(*products) if is_comparable else None
        return {key: round(value, 6) if isinstance(value, float) else value for key, value in row.items()}


@dataclass(frozen=True)
class Threshold:
    """One rule of a task's response criteria, applied to one exam."""

    key: str  # names the rule for programs
    rule: str
    figure: str  # what was measured, in words
    crossed: bool


def percent_change(earlier: float, later: float) -> float | None:
    """From nothing to nothing is no change, and from nothing to something has no percentage."""
    return 100 * (later - earlier) / earlier if earlier else None if later else 0.0


def product_mm2(lesions: Sequence[Measure]) -> float:
    return sum((row.product_mm2 or 0 for row in lesions), 0.0)


def changes_between(earlier: Timepoint, later: Timepoint) -> tuple[Change, ...]:
    """Of the structures that both exams settle. The whole structures come first, then the lesions."""
    wholes = {
        before.structure: Change(before.structure, before.title, None, (before,), (after,))
        for before in earlier.measures
        if before.lesion is None and (after := later.row(before.structure))
    }
    rows = list(wholes.values())
    for name in filter(wholes.__contains__, declaration_of(later.masks.task).lesion_wise):
        lesions = sorted(
            _lesion_changes(wholes[name], earlier, later), key=lambda one: -max(one.earlier_ml, one.later_ml)
        )
        rows += [replace(one, lesion=number) for number, one in enumerate(lesions, 1)]
    return tuple(rows)


def _lesion_changes(whole: Change, earlier: Timepoint, later: Timepoint) -> Iterator[Change]:
    name, to_later = whole.structure, earlier.into(later)
    masks = earlier.masks.mask(name), later.masks.mask(name)
    before, after = map(lesion_points, masks)
    slice_mm = max(float(mask.grid.spacing_zyx_mm.max()) for mask in masks)
    for group in match_lesions(before, after, to_later, slice_mm):
        status: Status = "matched"
        if group.earlier and group.later:
            grew = len(group.later) - len(group.earlier)
            remark: Remark | None = "split" if grew > 0 else "merged" if grew < 0 else None
        elif group.later:
            remark = _doubt(name, group.later[0], after, later, earlier)
            status = "matched" if remark else "new"
        else:
            remark = _doubt(name, group.earlier[0], before, earlier, later)
            status = "matched" if remark else "gone"
        points = after[group.later[0]] if group.later else carried(before[group.earlier[0]], to_later)
        yield replace(
            whole,
            earlier=tuple(row for number in group.earlier if (row := earlier.row(name, number))),
            later=tuple(row for number in group.later if (row := later.row(name, number))),
            status=status,
            remark=remark,
            centre_lps_mm=tuple(points.mean(axis=0).tolist()),
        )


def _doubt(name: str, number: int, lesions: Lesions, own: Timepoint, other: Timepoint) -> Remark | None:
    """Why the other exam cannot be said to lack this lesion."""
    there, row = carried(lesions[number], own.into(other)), own.row(name, number)
    if mean_at(other.seen, there) < _LEAST_SEEN:
        return "unseen"
    is_automatic = name in own.probabilities
    if is_automatic and row and row.volume_ml < SPECK_ML:
        return "speck"
    faint = mean_at(other.probabilities[name], there) if name in other.probabilities else 0.0
    sure = mean_at(own.probabilities[name], lesions[number]) if is_automatic else 1.0
    is_apart = sure * (1 - faint) >= _ODDS_APART * faint * (1 - sure)
    return None if faint < _NEARLY_HELD and is_apart else "faint"
