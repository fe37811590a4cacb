"""The stand-in must refuse what PythonQt refuses, or the panel tests would prove little."""

import pytest
import qt
import slicer
from slicer_standin.pythonqt import unwrap


def test_a_property_hides_its_getter():
    with pytest.raises(TypeError):
        qt.QPushButton("Go").text()


@pytest.mark.parametrize(
    "misuse",
    [
        lambda box: box.setNoneEnabled(True),
        lambda box: box.choose(None),
        lambda box: setattr(box, "ownNote", 1),
        lambda box: box.connect("nodeActivated(int)", print),
        lambda box: qt.Qt.CheckState.Checked,
    ],
)
def test_members_that_pythonqt_lacks_are_refused(misuse):
    with pytest.raises(AttributeError):
        misuse(slicer.qMRMLNodeComboBox())


def test_a_signal_overwrites_a_defaulted_parameter():
    button, seen = qt.QPushButton(), []
    button.connect("clicked(bool)", lambda model="brain": seen.append(model))
    unwrap(button).click()
    assert seen == [False]
