"""The Train tab."""

import numpy as np

from slicer_app.application import DOCK_WIDTH, THEMES
from slicer_app.steps import start_training, stop_training


def check_a_run_is_in_sight_in_both_themes_and_its_model_is_offered(app):
    start_training(app, "balls", steps=300)
    try:
        app.wait_until(lambda: not app["stopButton"].visible)
    finally:
        stop_training(app)
    assert "Finished" in app.text("runLabel"), app.text("runErrorLabel")
    for theme, background in zip(THEMES, (255, 50), strict=True):
        app.set_theme(theme)
        app.settle(1.2)
        assert app.dock.width <= DOCK_WIDTH + 4
        for name in ("runLabel", "lossPlot", "dicePlot", "overlayPicture"):
            assert app.is_in_sight(name), name
        for name in ("lossPlot", "dicePlot"):
            picture = app.picture(name)
            assert abs(np.median(picture) - background) < 25
            assert np.sum(np.ptp(picture, axis=-1) > 80) > 100, "a curve"
            assert np.sum(np.abs(picture[:20, :, 1] - background) > 120) > 50, "a title"
    app.open_tab("Segment")
    app.tick("modelList", "balls")
    assert "balls" in app["cardLabel"].text


def check_an_emptied_data_set_cannot_be_trained_on(app):
    app.open_tab("Train")
    app["formArea"].collapsed = False
    app.type("nameEdit", "mine")
    for text in (str(app.folder), ""):
        app.type("dataPath", text)
        assert app["startButton"].enabled == bool(text) and app.is_in_sight("startButton")
