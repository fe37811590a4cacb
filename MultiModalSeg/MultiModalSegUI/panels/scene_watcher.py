"""Calls back once after each burst of changes to the scene's nodes, their names or their studies."""

from collections.abc import Callable
from typing import Any

import slicer

from .. import timers


class SceneWatcher:
    """The call waits for the event loop, since a node gets its name and its study after it is added."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._observers: list[tuple[Any, int]] = []
        self._timer = timers.single_shot(self._report)

    def start(self) -> None:
        self.stop()
        scene = slicer.mrmlScene
        tree = scene.GetSubjectHierarchyNode()
        events = {
            scene: (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent),
            tree: (tree.SubjectHierarchyItemModifiedEvent, tree.SubjectHierarchyItemReparentedEvent),
        }
        for subject in events:
            for event in events[subject]:
                self._observers.append((subject, subject.AddObserver(event, lambda *_: self._timer.start())))

    def stop(self) -> None:
        self._timer.stop()
        for subject, tag in self._observers:
            subject.RemoveObserver(tag)
        self._observers.clear()

    def _report(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.start()  # Closing or loading a scene may have replaced the subject hierarchy.
            self._on_change()
