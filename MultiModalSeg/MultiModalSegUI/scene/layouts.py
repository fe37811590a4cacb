"""Lends the layout and the segmentations' displays to the module's own views, and gives them back.

What to give back is noted on the nodes, so that a scene that was saved meanwhile can be mended too.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import slicer

# A scene file and Slicer's settings keep only a layout's number, and no event announces a save. A number of
# our own would later open with no views. So we redefine one that Slicer knows, but has in no menu.
_ARRANGEMENT = slicer.vtkMRMLLayoutNode.SlicerLayoutDefaultView
_PREFIX = "MultiModalSeg"
_BEFORE = "MultiModalSeg.Before"
# Slicer shows a table or a plot in the first such view that it finds, even one outside the layout.
_TEMPORARY_VIEWS = ("vtkMRMLTableViewNode", "vtkMRMLPlotViewNode")


def layout_node() -> Any:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode")


def is_borrowed() -> bool:
    node = layout_node()
    return node is not None and _PREFIX in node.GetLayoutDescription(node.GetViewArrangement())


def borrow(rows: Sequence[Sequence[str]]) -> list[Any]:
    """`rows` holds a class of view node for each cell. Returns the view nodes, row by row."""
    node, before = layout_node(), _take_note()
    if not is_borrowed():
        maximised = map(node.GetMaximizedViewNode, range(node.GetNumberOfMaximizedViewNodes()))
        before = json.dumps([node.GetViewArrangement(), [view.GetID() for view in maximised]])
    node.RemoveAllMaximizedViewNodes()
    cells: list[tuple[str, str]] = []
    description = ""
    for row in rows:
        own = [(_tag(kind, len(cells) + place), kind) for place, kind in enumerate(row, start=1)]
        items = "".join(f'<item><view class="{kind}" singletontag="{tag}"/></item>' for tag, kind in own)
        description += f'<item><layout type="horizontal">{items}</layout></item>'
        cells += own
    node.SetLayoutDescription(_ARRANGEMENT, f'<layout type="vertical">{description}</layout>')
    node.SetViewArrangement(_ARRANGEMENT)  # Slicer's layout logic now adds the missing view nodes.
    for view in _temporary_views():
        view.SetSaveWithScene(False)
    _users_views()[0].SetAttribute(_BEFORE, before)  # The layout node loses its own when a scene is opened.
    return [slicer.mrmlScene.GetSingletonNode(tag, kind) for tag, kind in cells]


def deal_out(places: Mapping[Any, Sequence[Any]]) -> None:
    """Show these segmentations in these borrowed views, and keep all others out of them.

    A display that is already right is not touched: in Slicer each change sets off a refresh of the panel.
    """
    users_views = [view.GetID() for view in _users_views()]
    dealt = {node.GetDisplayNode(): [view.GetID() for view in views] for node, views in places.items()}
    for display in _displays():
        own = json.loads(display.GetAttribute(_BEFORE) or "null") or [_view_ids(display), None]
        # With no views of its own, a segmentation is drawn in all, and would be taken for a model's.
        wanted = dealt.get(display) or own[0] or users_views
        if wanted != _view_ids(display):
            _restore(display)
            visibility = display.GetVisibility() if display in dealt else None
            display.SetAttribute(_BEFORE, json.dumps([own[0], visibility]))
            _set_display(display, wanted, True if display in dealt else None)


def give_back() -> None:
    """A layout that the user has chosen meanwhile stays."""
    for display in _displays():
        _restore(display)
    node = layout_node()
    if node is None:
        return
    current = node.GetViewArrangement()
    # Scenes from 0.3.0 hold a number of its own.
    if (before := _take_note()) and (current == _ARRANGEMENT or not node.IsLayoutDescription(current)):
        arrangement, maximised = json.loads(before)
        node.RemoveAllMaximizedViewNodes()
        node.SetViewArrangement(arrangement if node.IsLayoutDescription(arrangement) else _ARRANGEMENT)
        for view_id in maximised:
            node.AddMaximizedViewNode(slicer.mrmlScene.GetNodeByID(view_id))
    if _PREFIX in node.GetLayoutDescription(_ARRANGEMENT):
        node.SetLayoutDescription(_ARRANGEMENT, node.GetLayoutDescription(node.SlicerLayoutConventionalView))
    for view in _temporary_views():
        slicer.mrmlScene.RemoveNode(view)


def give_back_after_imports() -> None:
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, lambda *_: give_back())


def _take_note() -> str | None:
    note = None
    for view in _views():
        if own := view.GetAttribute(_BEFORE):
            note = own
            view.RemoveAttribute(_BEFORE)
    return note


def _restore(display: Any) -> None:
    if before := display.GetAttribute(_BEFORE):
        display.RemoveAttribute(_BEFORE)
        _set_display(display, *json.loads(before))


def _view_ids(display: Any) -> list[str]:
    return [display.GetNthViewNodeID(index) for index in range(display.GetNumberOfViewNodeIDs())]


def _set_display(display: Any, view_ids: Sequence[str], visible: int | None) -> None:
    was_modifying = display.StartModify()
    display.RemoveAllViewNodeIDs()
    for view_id in view_ids:
        display.AddViewNodeID(view_id)
    if visible is not None:
        display.SetVisibility(visible)
    display.EndModify(was_modifying)


def _tag(kind: str, number: int) -> str:
    return f"{_PREFIX}{kind.removeprefix('vtkMRML').removesuffix('Node')}{number}"


def _views() -> list[Any]:
    return list(slicer.util.getNodesByClass("vtkMRMLAbstractViewNode"))


def _users_views() -> list[Any]:
    return [view for view in _views() if not _is_ours(view)]


def _temporary_views() -> list[Any]:
    return [view for view in _views() if _is_ours(view) and view.GetClassName() in _TEMPORARY_VIEWS]


def _is_ours(view: Any) -> bool:
    return str(view.GetSingletonTag()).startswith(_PREFIX)


def _displays() -> list[Any]:
    return list(slicer.util.getNodesByClass("vtkMRMLSegmentationDisplayNode"))
