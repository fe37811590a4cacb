"""Makes the picture of the Train panel, during a run on toy data under the stand-in."""

import os
import tempfile
from pathlib import Path

from toy_data import write_brains

from slicer_module.driver import opened_module
from slicer_module.make_pictures import IMAGES, save_panel


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MULTIMODALSEG_HOME"] = folder
        data = write_brains(Path(folder, "toys"), [f"case{number}" for number in range(10)])
        with opened_module() as panel:
            panel.window.setFixedWidth(520)
            panel.open_tab("Train")
            panel["dataPath"].edit.setText(str(data))
            panel.wait()
            panel["nameEdit"].setText("my-model")
            panel["minutesBox"].setValue(1)
            panel.click("startButton")
            try:
                panel.session.wait_until(lambda: panel["runProgress"].value() >= 50)
                panel.shown.run_view.follow(False)
                for name in ("dataPath", "noticesLabel"):  # they show a temporary path
                    field = getattr(panel[name], "edit", panel[name])
                    field.blockSignals(True)
                    field.setText(field.text().replace(folder, "data"))
                save_panel(panel, IMAGES / "train-panel.png", "The scans are made-up balls.")
            finally:
                panel.shown.run_view.follow(True)
                panel.click("stopButton")
                panel.session.wait_until(lambda: not panel["stopButton"].isVisible())


if __name__ == "__main__":
    main()
