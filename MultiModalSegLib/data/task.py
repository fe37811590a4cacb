"""A task names the scans that go in and the structures that come out."""

from collections.abc import Collection
from dataclasses import dataclass

from MultiModalSegLib.messages import require

BACKGROUND = "background"
HEALTHY = "healthy"  # background inside the body, for networks that are taught to tell it from air


@dataclass(frozen=True)
class Code:
    scheme: str
    value: str
    meaning: str


@dataclass(frozen=True)
class Term:
    """What a segment is, in DICOM's coded form."""

    category: Code
    type: Code
    region: Code | None = None


@dataclass(frozen=True)
class Input:
    name: str
    title: str


@dataclass(frozen=True)
class Structure:
    value: int
    name: str
    title: str
    colour: tuple[int, int, int]
    term: Term | None = None

    def __post_init__(self) -> None:
        require(1 <= self.value <= 65535, f"the value of {self.name} must lie between 1 and 65535.")


@dataclass(frozen=True)
class Region:
    """Structures that are also scored together."""

    name: str
    title: str
    structures: tuple[str, ...]


@dataclass(frozen=True)
class Undivided:
    """Without input `without`, the parts of `region` cannot be told apart: it is written as `structure`."""

    without: str
    region: str
    structure: Structure


@dataclass(frozen=True)
class Task:
    name: str
    title: str
    inputs: tuple[Input, ...]  # the result lies on the grid of the first one given
    structures: tuple[Structure, ...]
    paired: bool = True  # the inputs are used together; otherwise a case has exactly one of them
    regions: tuple[Region, ...] = ()
    undivided: Undivided | None = None

    def __post_init__(self) -> None:
        require(self.inputs and self.structures, "a task needs at least one input and one structure.")
        names = [BACKGROUND, HEALTHY, *self.scored_names]
        require(len(set(names)) == len(names), f"each of these names must occur once: {', '.join(names)}.")
        values = [structure.value for structure in self.written_structures]
        require(len(set(values)) == len(values), "two structures have the same value.")
        for region in self.regions:
            require(
                set(region.structures) <= set(self.structure_names),
                f"region {region.name} lists a structure that the task lacks.",
            )

    @property
    def takes_phases(self) -> bool:
        """Where a case is one scan, several volumes are its phases and not its sequences."""
        return len(self.streams[0]) == 1

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.inputs)

    @property
    def structure_names(self) -> tuple[str, ...]:
        return tuple(structure.name for structure in self.structures)

    @property
    def scored_names(self) -> tuple[str, ...]:
        return self.structure_names + tuple(region.name for region in self.regions)

    @property
    def written_structures(self) -> tuple[Structure, ...]:
        """Every structure that a result can hold."""
        return self.structures + ((self.undivided.structure,) if self.undivided else ())

    @property
    def streams(self) -> tuple[tuple[str, ...], ...]:
        """The sets of inputs that enter a network together."""
        return (self.input_names,) if self.paired else tuple((name,) for name in self.input_names)

    def stream_of(self, inputs: Collection[str]) -> int:
        return next(index for index, stream in enumerate(self.streams) if set(inputs) <= set(stream))

    def title_of(self, name: str) -> str:
        titles = {structure.name: structure.title for structure in self.written_structures}
        return titles.get(name) or next(region.title for region in self.regions if region.name == name)

    def as_structure(self, name: str) -> Structure:
        """A structure, or a region as if it were one. That takes the mean of its parts' colours."""
        if own := next((one for one in self.written_structures if one.name == name), None):
            return own
        parts = [one for one in self.structures if one.name in self.parts(name)]
        red, green, blue = (sum(one.colour[channel] for one in parts) // len(parts) for channel in range(3))
        if self.undivided and self.undivided.region == name:
            red, green, blue = self.undivided.structure.colour
        return Structure(parts[0].value, name, self.title_of(name), (red, green, blue))

    def outer_names(self, names: Collection[str]) -> set[str]:
        """Those of `names` that would hide others, where one region lies within another as a core does."""
        regions = [set(region.structures) for region in self.regions]
        shells = {part for inner in regions for outer in regions if inner < outer for part in outer - inner}
        parts = {name: set(self.parts(name)) for name in names}
        return {
            name
            for name, own in parts.items()
            if (own & shells and len(parts) > 1) or any(other < own for other in parts.values())
        }

    def parts(self, name: str) -> tuple[str, ...]:
        """The structures of a region; any other name stands for itself."""
        return next((region.structures for region in self.regions if region.name == name), (name,))

    def values(self, name: str) -> tuple[int, ...]:
        """The label values that count towards a structure or region."""
        values = tuple(s.value for s in self.written_structures if s.name in self.parts(name))
        if self.undivided and self.undivided.region == name:
            return (*values, self.undivided.structure.value)
        return values

    def undivided_given(self, inputs: Collection[str]) -> Undivided | None:
        return self.undivided if self.undivided and self.undivided.without not in inputs else None
