"""The module as a whole."""

import sys


def check_every_tab_opens_without_importing_torch(app):
    for title, button in (
        ("Segment", "segmentButton"),
        ("Compare", "compareButton"),
        ("Train", "startButton"),
    ):
        app.open_tab(title)
        assert app[button].visible
    assert "torch" not in sys.modules
