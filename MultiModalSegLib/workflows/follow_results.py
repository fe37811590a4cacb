"""What `follow` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from MultiModalSegLib.measures.course import Course
from MultiModalSegLib.workflows.results import SegmentedCase


@dataclass(frozen=True)
class FollowResult:
    course: Course
    labels: tuple[Path, ...]  # of each exam, in order of time: the files that were written or given
    growth: dict[str, Path]  # by structure, the map from the first exam to the last, on the last one's grid
    report: Path
    segmented: tuple[SegmentedCase | None, ...]  # each exam as `segment` gives it; None for given labels

    @property
    def rows(self) -> list[dict[str, Any]]:
        """What change.json holds."""
        return self.course.rows
