"""The result that the Segment tab shows."""

from collections.abc import Callable
from typing import Any

from .. import timers
from ..offer import Offer
from .choices import Choices
from .result import Result
from .segment_voxels import content_events


class CurrentResult:
    """Listeners get the result, or None, when another is chosen and after each burst of edits to it.

    They are called for other reasons too, and whichever module is open.
    """

    def __init__(self, choices: Callable[[], Choices], offer: Callable[[], Offer]) -> None:
        self._choices, self._offer = choices, offer
        self._listeners: list[Callable[[Result | None], None]] = []
        self._observed: Any = None
        self._tags: list[int] = []
        self._timer = timers.single_shot(self.announce)

    def get(self) -> Result | None:
        node = self._choices().reference("Result")
        return Result.of(node, self._choices(), self._offer()) if node else None

    def choose(self, node: Any) -> None:
        self._choices().set_reference("Result", to=node)
        self.announce()

    def on_change(self, listener: Callable[[Result | None], None]) -> None:
        self._listeners.append(listener)

    def announce(self) -> None:
        result = self.get()
        self._observe(result.node if result else None)
        for listener in self._listeners:
            listener(result)

    def close(self) -> None:
        self._observe(None)
        self._timer.stop()

    def _observe(self, node: Any) -> None:
        if node is self._observed:
            return
        for tag in self._tags:
            self._observed.RemoveObserver(tag)
        self._observed = node
        events = content_events() if node else ()
        self._tags = [node.AddObserver(event, lambda *_: self._timer.start()) for event in events]
