"""Slicer's `qt` module: the Qt classes, wrapped, and a `.ui` loader that knows the imitated widgets."""

import io
import re
from pathlib import Path
from typing import Any

from PyQt5 import QtCore, QtGui, QtWidgets, uic

from . import widgets
from .pythonqt import WrappedClass, wrap


class QUiLoader:
    def load(self, file: Any) -> Any:
        text = Path(file.fileName()).read_text(encoding="utf-8")
        # PyQt imports a custom widget from the module that its header names.
        text = re.sub(r"<header>.*?</header>", f"<header>{widgets.__name__}</header>", text)
        return wrap(uic.loadUi(io.StringIO(text)))


def __getattr__(name: str) -> WrappedClass:
    if name.startswith("Q"):
        for module in (QtCore, QtGui, QtWidgets):
            if hasattr(module, name):
                return WrappedClass(getattr(module, name))
    raise AttributeError(f"module 'qt' has no attribute '{name}'")
