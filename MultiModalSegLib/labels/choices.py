"""What the user has said about the meaning of the labels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from MultiModalSegLib.data.segments import Legend, Segment
from MultiModalSegLib.labels.conventions import PLAIN, named_convention
from MultiModalSegLib.messages import require

REFERENCE = "reference"
IGNORED = "none"


@dataclass(frozen=True)
class LabelChoices:
    """A source is the name of the reference or of a prediction. A choice with none is for the reference."""

    conventions: Mapping[str, str] = field(default_factory=dict)  # by source
    matches: Mapping[str, str] = field(default_factory=dict)  # from [SOURCE:]SEGMENT to a structure
    absent: tuple[str, ...] = ()  # structures that the reference has no segment for since there are none

    @staticmethod
    def parse(
        convention: str | Sequence[str] | None,
        match: Mapping[str, str] | None,
        absent: str | Sequence[str],
        predictions: Collection[str],
    ) -> "LabelChoices":
        conventions = {}
        for text in [convention] if isinstance(convention, str) else convention or ():
            source, _, name = text.rpartition(":")
            sources = (REFERENCE, *predictions)
            require(
                not source or source in sources,
                f"The convention {text} must start with one of {', '.join(sources)}, or be a name alone.",
            )
            conventions[source or REFERENCE] = PLAIN if name.lower() == PLAIN else named_convention(name).name
        matches = {str(key): name for key, name in (match or {}).items()}
        return LabelChoices(conventions, matches, (absent,) if isinstance(absent, str) else tuple(absent))

    def key_for(self, source: str, segment: Segment) -> str | None:
        """The entry of `matches` that is about this segment."""
        names = [name for name in (segment.identifier, segment.label) if name]
        keys = [f"{source}:{name}" for name in names] + (names if source == REFERENCE else [])
        return next((key for key in keys if key in self.matches), None)

    def chosen_names(self, legend: Legend, source: str) -> dict[Segment, str | None]:
        """What the user has matched segments to; None for a segment that is to be left out."""
        texts = {
            s: self.matches[key] for s in legend.segments if (key := self.key_for(source, s)) is not None
        }
        return {segment: None if text.lower() in ("", IGNORED) else text for segment, text in texts.items()}

    def used_by(self, sources: Mapping[str, Legend]) -> set[str]:
        keys = (self.key_for(source, one) for source, found in sources.items() for one in found.segments)
        return {key for key in keys if key is not None}

    def require_used(self, used: Collection[str]) -> None:
        unused = [key for key in self.matches if key not in used]
        require(
            not unused,
            f"A match names {', '.join(map(repr, unused))}, but there is no such segment.",
            "Run without it to see the segments' names.",
            code="match",
        )
