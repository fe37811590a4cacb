"""Slicer's sequences. The node on show is a proxy, which takes on the content of one item after another."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import slicer

_BEAT_SECONDS = 1.0
_SLOWEST_FPS = 4


def browser_of(proxy: Any) -> Any:
    """None for a node that is no proxy."""
    browsers = slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode") if proxy and proxy.GetID() else ()
    return next((browser for browser in browsers if browser.IsProxyNodeID(proxy.GetID())), None)


def sequence_of(proxy: Any) -> Any:
    browser = browser_of(proxy)
    return browser and browser.GetSequenceNode(proxy)


def items(proxy: Any) -> list[Any]:
    """The node of each phase, in no scene of ours. There are none unless there are several."""
    sequence = sequence_of(proxy)
    count = sequence.GetNumberOfDataNodes() if sequence else 0
    return [sequence.GetNthDataNode(index) for index in range(count)] if count > 1 else []


def phase_on_show(proxy: Any) -> int:
    """Counted from 1."""
    browser = browser_of(proxy)
    value = browser.GetMasterSequenceNode().GetNthIndexValue(max(browser.GetSelectedItemNumber(), 0))
    return int(sequence_of(proxy).GetItemNumberFromIndexValue(value, False)) + 1


def show_phase(proxy: Any, phase: int) -> None:
    browser, value = browser_of(proxy), sequence_of(proxy).GetNthIndexValue(phase - 1)
    browser.SetPlaybackActive(False)
    browser.SetSelectedItemNumber(browser.GetMasterSequenceNode().GetItemNumberFromIndexValue(value, False))


def is_playing(proxy: Any) -> bool:
    browser = browser_of(proxy)
    return bool(browser and browser.GetPlaybackActive())


def play(proxy: Any, playing: bool) -> None:
    if browser := browser_of(proxy):
        slicer.modules.sequences.setToolBarActiveBrowserNode(browser)
        browser.SetPlaybackActive(playing)


def share_attributes(proxy: Any) -> None:
    """A proxy's attributes are replaced by those of each item that it shows, so all must have ours."""
    for item in items(proxy):
        for name in {*proxy.GetAttributeNames(), *item.GetAttributeNames()}:
            if name.startswith("MultiModalSeg."):
                item.SetAttribute(name, proxy.GetAttribute(name))


def make_proxy(node: Any, turns: Iterable[object], plays_with: Any = None) -> None:
    """Record `node` as it is at each of `turns`, in a sequence of which it becomes the proxy.

    The sequence takes its times and its browser from the proxy `plays_with`, which has as many phases. Edits
    to a segmentation go into the phase on show.
    """
    sequence, theirs = _add("vtkMRMLSequenceNode", f"{node.GetName()} phases"), sequence_of(plays_with)
    sequence.SetIndexName(theirs.GetIndexName() if theirs else "phase")
    sequence.SetIndexUnit(theirs.GetIndexUnit() if theirs else "")
    sequence.SetIndexType(theirs.GetIndexType() if theirs else sequence.NumericIndex)
    try:
        for index, _ in enumerate(turns):
            sequence.SetDataNodeAtValue(node, theirs.GetNthIndexValue(index) if theirs else str(index + 1))
    except BaseException:
        slicer.mrmlScene.RemoveNode(sequence)
        raise
    browser = browser_of(plays_with) or _add("vtkMRMLSequenceBrowserNode", f"{node.GetName()} browser")
    with slicer.util.NodeModify(browser):
        browser.AddSynchronizedSequenceNode(sequence)
        browser.AddProxyNode(node, sequence, False)
        browser.SetOverwriteProxyName(sequence, False)
        browser.SetSaveChanges(sequence, bool(node.IsA("vtkMRMLSegmentationNode")))
        if not theirs:
            browser.SetPlaybackRateFps(max(sequence.GetNumberOfDataNodes() / _BEAT_SECONDS, _SLOWEST_FPS))
            browser.SetSelectedItemNumber(0)
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)


def make_volume_proxy(volume: Any, phases: Iterable[np.ndarray], plays_with: Any = None) -> None:
    """The phases lie on the volume's grid."""
    make_proxy(volume, (slicer.util.updateVolumeFromArray(volume, voxels) for voxels in phases), plays_with)
    volume.GetDisplayNode().SetAutoWindowLevel(False)  # or it would flicker


def _add(kind: str, name: str) -> Any:
    return slicer.mrmlScene.AddNewNodeByClass(kind, slicer.mrmlScene.GenerateUniqueName(name))
