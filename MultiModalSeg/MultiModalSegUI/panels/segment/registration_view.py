"""The tick box that shows a result's scans as they were registered, and says how far each moved."""

from typing import Any

from ...scene import registration
from ...scene.registration import Move
from ...scene.result import Result
from ..styling import plain_tip


class RegistrationView:
    def __init__(self, ui: Any) -> None:
        self._ui = ui
        self._result: Result | None = None
        ui.registeredBox.connect("clicked(bool)", self._on_tick)

    def show(self, result: Result) -> None:
        ui, self._result = self._ui, result
        moves = {
            name: move for name, move in registration.moves_of(result.node).items() if name in result.scans
        }
        titles = {item.name: item.title for item in result.task.inputs}
        movable = [name for name, move in moves.items() if registration.can_move(result.scans[name], move)]
        ui.registeredArea.visible = bool(moves)
        ui.registeredBox.enabled = bool(movable)
        ui.registeredBox.checked = any(registration.is_registered(result.scans[name]) for name in movable)
        by_size = sorted(moves, key=lambda name: -moves[name].shift_mm)
        ui.registeredLabel.text = "Moved: " + ", ".join(
            f"{titles[name]} {_text(moves[name])}" for name in by_size
        )
        fixed = ", ".join(titles[name] for name in moves if name not in movable)
        ui.registeredBox.toolTip = plain_tip(
            "The model saw the scans registered to the first. Untick to see them as they were loaded."
            + (
                f" This leaves {fixed} alone, whose transform is non-linear or has been changed."
                if fixed
                else ""
            )
        )

    def _on_tick(self, ticked: bool) -> None:
        assert self._result
        if ticked:
            registration.show_registered(self._result.node, self._result.scans)
        else:
            registration.show_as_loaded(self._result.scans.values())


def _text(move: Move) -> str:
    turn = f" and {move.turn_degrees:.0f}°" if move.turn_degrees >= 0.5 else ""
    return f"{move.shift_mm:.{0 if move.shift_mm >= 10 else 1}f} mm{turn}"
