"""Notes as a scene stores them: as JSON in a node's attribute."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from MultiModalSegLib.messages import Note
from MultiModalSegLib.schema import parse


def as_stored(notes: Iterable[Note]) -> list[dict[str, Any]]:
    return [asdict(note) for note in dict.fromkeys(notes)]


def from_stored(items: Iterable[Any]) -> list[Note]:
    """Scenes from 0.3.0 hold each note as plain text."""
    return [Note(item) if isinstance(item, str) else parse(Note, item, "The scene") for item in items]
