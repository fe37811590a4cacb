"""Slicer's `qt` module: the Qt classes, wrapped, and a `.ui` loader that knows the imitated widgets."""

import io
import re
from pathlib import Path
from typing import Any, ClassVar

from PyQt5 import QtCore, QtGui, QtWidgets, uic

from . import widgets
from .pythonqt import Wrapped, WrappedClass, wrap


class QObject(Wrapped):
    """To derive an event filter from."""

    def __init__(self) -> None:
        class Forwarder(QtCore.QObject):
            def eventFilter(_, watched: Any, event: Any) -> bool:
                return self.eventFilter(wrap(watched), wrap(event))

        super().__init__(Forwarder())


class QUiLoader:
    def load(self, file: Any) -> Any:
        text = Path(file.fileName()).read_text(encoding="utf-8")
        # PyQt imports a custom widget from the module that its header names.
        text = re.sub(r"<header>.*?</header>", f"<header>{widgets.__name__}</header>", text)
        return wrap(uic.loadUi(io.StringIO(text)))


class QFileDialog:
    """PythonQt returns the name alone, and an empty one after Cancel. A test puts its answers in `names`."""

    names: ClassVar[list[str]] = []

    @classmethod
    def getSaveFileName(cls, parent: Any, caption: str, start: str, name_filter: str) -> str:
        return cls.names.pop(0)

    @classmethod
    def getOpenFileName(cls, parent: Any, caption: str, start: str) -> str:
        return cls.names.pop(0)

    getExistingDirectory = getOpenFileName


def __getattr__(name: str) -> WrappedClass:
    if name.startswith("Q"):
        for module in (QtCore, QtGui, QtWidgets):
            if hasattr(module, name):
                return WrappedClass(getattr(module, name))
    raise AttributeError(f"module 'qt' has no attribute '{name}'")
