"""Makes room for the panels on a laptop, where Slicer's Data Probe takes a third of the dock's height."""

from typing import Any

import slicer

_LOW_WINDOW = 900  # in a higher one, there is room for both


class DataProbeFold:
    """Slicer's logo makes way too. The user can open the probe again; both are back when they leave."""

    def __init__(self) -> None:
        self._folded: Any = None
        self._logo: Any = None

    def fold(self) -> None:
        window = slicer.util.mainWindow()
        if window is None or window.height >= _LOW_WINDOW or self._folded is not None:
            return
        for probe in slicer.util.findChildren(window, name="DataProbeCollapsibleWidget"):
            if not probe.collapsed:
                probe.collapsed, self._folded = True, probe
        for logo in slicer.util.findChildren(window, name="LogoLabel"):
            if not logo.isHidden():
                logo.visible, self._logo = False, logo

    def restore(self) -> None:
        if self._folded is not None:
            self._folded.collapsed, self._folded = False, None
        if self._logo is not None:
            self._logo.visible, self._logo = True, None
