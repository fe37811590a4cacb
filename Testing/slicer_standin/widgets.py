"""Imitations of the CTK and qMRML widgets that the panels use.

Each property, signal and `INVOKABLE` name is one in the C++ header of the same name. The other public methods
are there for the `.ui` loader, and the proxy hides them.
"""

from typing import Any

import slicer
from PyQt5 import QtCore, QtWidgets


def _stored(kind: Any, name: str, default: Any) -> Any:
    return QtCore.pyqtProperty(
        kind, lambda self: getattr(self, f"_{name}", default), lambda self, v: setattr(self, f"_{name}", v)
    )


def _row(owner: QtWidgets.QWidget, *children: QtWidgets.QWidget) -> None:
    layout = QtWidgets.QHBoxLayout(owner)
    layout.setContentsMargins(0, 0, 0, 0)
    for child in children:
        layout.addWidget(child)


class qMRMLNodeComboBox(QtWidgets.QWidget):
    """Like the original, it moves to a neighbouring node when the current one leaves the scene."""

    INVOKABLE = ("setMRMLScene", "currentNode", "setCurrentNode")
    nodeActivated = QtCore.pyqtSignal(object)
    nodeAddedByUser = QtCore.pyqtSignal(object)
    baseName = _stored(str, "base_name", "")
    noneDisplay = _stored(str, "none_display", "None")
    nodeTypes = _stored("QStringList", "node_types", [])
    showChildNodeTypes = _stored(bool, "show_child_node_types", True)
    noneEnabled = _stored(bool, "none_enabled", False)
    addEnabled = _stored(bool, "add_enabled", True)
    removeEnabled = _stored(bool, "remove_enabled", True)

    def __init__(self, parent: QtWidgets.QWidget | None = None) -> None:
        super().__init__(parent)
        self._nodes: list[Any] = []
        self.box = QtWidgets.QComboBox()
        self.box.activated.connect(lambda: self.nodeActivated.emit(self.currentNode()))
        _row(self, self.box)

    def setMRMLScene(self, scene: Any) -> None:
        self._scene = scene
        if self.noneEnabled:
            self._nodes.append(None)
            self.box.addItem("None")
        self._follow_scene()
        events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
        tags = [scene.AddObserver(event, lambda *_: self._follow_scene()) for event in events]
        self.destroyed.connect(lambda: [scene.RemoveObserver(tag) for tag in tags])

    def currentNode(self) -> Any:
        index = self.box.currentIndex()
        return self._nodes[index] if 0 <= index < len(self._nodes) else None

    def setCurrentNode(self, node: Any) -> None:
        self.box.setCurrentIndex(self._nodes.index(node) if node in self._nodes else -1)

    def _follow_scene(self) -> None:
        listed = [
            node
            for kind in self.nodeTypes
            for node in slicer.util.getNodesByClass(kind, self._scene)
            if not node.GetHideFromEditors() and (self.showChildNodeTypes or node.GetClassName() == kind)
        ]
        for node in [node for node in self._nodes if node is not None and node not in listed]:
            index = self._nodes.index(node)
            del self._nodes[index]
            self.box.removeItem(index)
        for node in listed:
            if node not in self._nodes:
                self._nodes.append(node)
                self.box.addItem(node.GetName())

    def choose(self, node: Any) -> None:
        """What a user does with the mouse."""
        choose_index(self.box, self._nodes.index(node))

    def create(self) -> Any:
        """What a user does with "Create new", which sends no `nodeActivated`."""
        assert self.isEnabled() and self.addEnabled
        node = self._scene.AddNewNodeByClass(self.nodeTypes[0], self._scene.GenerateUniqueName(self.baseName))
        self.setCurrentNode(node)
        self.nodeAddedByUser.emit(node)
        return node


def choose_index(box: QtWidgets.QComboBox, index: int) -> None:
    assert box.isEnabled() and 0 <= index < box.count()
    box.setCurrentIndex(index)
    box.activated.emit(index)


class ctkCollapsibleButton(QtWidgets.QGroupBox):
    """The original hides what it holds while collapsed. The tests' driver refuses to click on that."""

    collapsedHeight = _stored(int, "collapsed_height", 14)

    def __init__(self, parent: QtWidgets.QWidget | None = None) -> None:
        super().__init__(parent)
        self._text, self._collapsed = "", False

    def setText(self, text: str) -> None:
        self._text = text
        self._draw()

    def setCollapsed(self, collapsed: bool) -> None:
        self._collapsed = collapsed
        self._draw()

    def setCollapsedHeight(self, height: int) -> None:
        self.collapsedHeight = height

    def _draw(self) -> None:
        self.setTitle(("\u25b8 " if self._collapsed else "\u25be ") + self._text)
        self.setFlat(True)
        self.setMaximumHeight(self.fontMetrics().height() + 8 if self._collapsed else 100_000)

    text = QtCore.pyqtProperty(str, lambda self: self._text, setText)
    collapsed = QtCore.pyqtProperty(bool, lambda self: self._collapsed, setCollapsed)


class ctkPathLineEdit(QtWidgets.QWidget):
    """Like the original, it sends no `currentPathChanged` for empty text."""

    currentPathChanged = QtCore.pyqtSignal(str)
    validInputChanged = QtCore.pyqtSignal(bool)
    Dirs, Drives, Readable, Writable, NoDotAndDotDot = 0x1, 0x4, 0x10, 0x20, 0x1000

    def __init__(self, parent: QtWidgets.QWidget | None = None) -> None:
        super().__init__(parent)
        self.edit = QtWidgets.QLineEdit()
        self._valid = False
        self.edit.textChanged.connect(self._on_text)
        _row(self, self.edit, QtWidgets.QToolButton(text="..."))

    def _on_text(self, text: str) -> None:
        was_valid, self._valid = self._valid, bool(text)
        if self._valid:
            self.currentPathChanged.emit(text)
        if self._valid != was_valid:
            self.validInputChanged.emit(self._valid)

    def setFilters(self, filters: int) -> None:
        self._filters = filters

    def setShowHistoryButton(self, shown: bool) -> None:
        self._show_history_button = shown

    showHistoryButton = _stored(bool, "show_history_button", True)
    currentPath = QtCore.pyqtProperty(
        str, lambda self: self.edit.text(), lambda self, path: self.edit.setText(path)
    )
