"""The panels' choices. They live in the module's parameter node, and so are saved with the scene."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from MultiModalSegLib.data.task import Task

from . import studies

SCAN = "scan"  # the one slot of a task that takes one of its inputs at a time


def slots_of(task: Task) -> tuple[str, ...]:
    return task.input_names if task.paired else (SCAN,)


@dataclass(frozen=True)
class Choices:
    """Keys are a word and then names, such as ("Volume", "brain", "t1")."""

    node: Any
    scope: tuple[str, ...] = ()  # comes before every key

    def text(self, *key: str) -> str:
        return str(self.node.GetParameter(_join((*self.scope, *key))))

    def set_text(self, *key: str, to: str) -> None:
        self.node.SetParameter(_join((*self.scope, *key)), to)

    def flag(self, *key: str) -> bool:
        return bool(self.text(*key))

    def set_flag(self, *key: str, to: bool) -> None:
        self.set_text(*key, to="1" if to else "")

    def names(self, *key: str) -> list[str]:
        return [unquote(name) for name in self.text(*key).split()]

    def set_names(self, *key: str, to: list[str]) -> None:
        self.set_text(*key, to=" ".join(quote(name, safe="") for name in to))

    def reference(self, *key: str) -> Any:
        return self.node.GetNodeReference(_join((*self.scope, *key)))

    def set_reference(self, *key: str, to: Any) -> None:
        if self.reference(*key) is not to:
            self.node.SetNodeReferenceID(_join((*self.scope, *key)), to.GetID() if to else None)

    def references(self, *key: str) -> list[Any]:
        role = _join((*self.scope, *key))
        places = range(self.node.GetNumberOfNodeReferences(role))
        return [node for place in places if (node := self.node.GetNthNodeReference(role, place))]

    def set_references(self, *key: str, to: list[Any]) -> None:
        self.node.RemoveNodeReferenceIDs(_join((*self.scope, *key)))
        for node in to:
            self.node.AddNodeReferenceID(_join((*self.scope, *key)), node.GetID())


@dataclass(frozen=True)
class InputChoices:
    """One task's volumes. Those that the user picked stay; the others follow from the same exam."""

    choices: Choices
    task: Task

    def volume(self, slot: str) -> Any:
        return self.choices.reference("Volume", self.task.name, slot)

    def inputs(self) -> dict[str, Any]:
        """The chosen volumes by input name, in the task's order."""
        if self.task.paired:
            return {name: volume for name in self.task.input_names if (volume := self.volume(name))}
        kind = self.kind()
        return {kind: self.volume(SCAN)} if kind else {}

    def kind(self) -> str | None:
        """Which input the one scan is. A choice made for another scan does not carry over."""
        scan = self.volume(SCAN)
        if scan is None:
            return None
        chosen = self.choices.text("Kind", self.task.name)
        if chosen in self.task.input_names and self.choices.reference("KindOf", self.task.name) is scan:
            return chosen
        return self.task.input_names[0] if len(self.task.inputs) == 1 else studies.input_of(scan, self.task)

    def pick_kind(self, name: str) -> None:
        self.choices.set_text("Kind", self.task.name, to=name)
        self.choices.set_reference("KindOf", self.task.name, to=self.volume(SCAN))

    def pick(self, slot: str, volume: Any) -> None:
        """Picking None leaves that input out, for this exam."""
        before = self._origins(self._anchors())
        self._set(slot, volume)
        self._mark(slot, "Picked" if volume else "LeftOut")
        if volume and not before & self._origins([volume]):
            self._forget("LeftOut")
        self.fill()

    def use(self, inputs: dict[str, Any], *, picked: bool = False) -> None:
        """Start afresh from these volumes, given by input name; `picked` ones stay whatever their names."""
        if not self.task.paired:
            name, volume = next(iter(inputs.items()))  # of a case's CT and MR, the task takes one
            self.pick(SCAN, volume)
            self.pick_kind(name)
            return
        for slot in self.task.input_names:
            self._set(slot, inputs.get(slot))
            self._mark(slot, "Picked" if picked and slot in inputs else "")

    def fill(self) -> None:
        free = [slot for slot in slots_of(self.task) if self._is_free(slot)]
        if not self.task.paired or len(self.task.inputs) == 1:
            scans = studies.scans() + (studies.multivolumes() if self.task.takes_phases else [])
            if free and len(scans) == 1:
                self._set(free[0], scans[0])
            return
        anchors = self._anchors() or [s for s in studies.scans() if studies.input_of(s, self.task)][-1:]
        if not anchors:
            self._forget("LeftOut")
            return
        found = studies.companions(anchors[0], self.task) if len(self._origins(anchors)) == 1 else {}
        if found is None:
            same_exam = self._origins(anchors)
            found = {slot: v for slot, v in self.inputs().items() if self._origins([v]) == same_exam}
        taken = [self.volume(slot) for slot in self.task.input_names if slot not in free]
        for slot in free:
            self._set(slot, None if found.get(slot) in taken else found.get(slot))

    def files_to_load(self) -> dict[str, Path]:
        """For empty inputs that the user has not left out: their files beside the chosen scans."""
        empty = [slot for slot in slots_of(self.task) if self._is_free(slot) and not self.volume(slot)]
        anchors = self._anchors()
        if not (empty and anchors) or self.mixes_exams():
            return {}
        files = studies.files_beside(anchors[0], self.task)
        return {slot: files[slot] for slot in empty if slot in files}

    def moved_to_another_exam(self, asker: str) -> bool:
        """Whether the scans are of another exam than when `asker` last saw any."""
        now = next(filter(None, map(self.volume, slots_of(self.task))), None)
        if now is None:
            return False
        before, had_one = self.choices.reference("ExamScan", asker), self.choices.flag("HadExam", asker)
        self.choices.set_reference("ExamScan", asker, to=now)
        self.choices.set_flag("HadExam", asker, to=True)
        return had_one and (before is None or len(self._origins([before, now])) > 1)

    def mixes_exams(self) -> bool:
        return len(self._origins(list(self.inputs().values()))) > 1

    def _anchors(self) -> list[Any]:
        """The volumes that say which exam is meant: the user's picks, or else the first one filled in."""
        chosen = {slot: volume for slot in slots_of(self.task) if (volume := self.volume(slot))}
        picked = [volume for slot, volume in chosen.items() if self._state(slot) == "Picked"]
        return picked or list(chosen.values())[:1]

    def _origins(self, volumes: list[Any]) -> set[studies.Origin]:
        return {studies.origin_of(volume, self.task) for volume in volumes}

    def _is_free(self, slot: str) -> bool:
        if self._state(slot) == "Picked" and self.volume(slot) is None:
            self._mark(slot, "")  # It has left the scene.
        return not self._state(slot)

    def _state(self, slot: str) -> str:
        return self.choices.text("State", self.task.name, slot)

    def _mark(self, slot: str, state: str) -> None:
        self.choices.set_text("State", self.task.name, slot, to=state)

    def _forget(self, state: str) -> None:
        for slot in slots_of(self.task):
            if self._state(slot) == state:
                self._mark(slot, "")

    def _set(self, slot: str, volume: Any) -> None:
        self.choices.set_reference("Volume", self.task.name, slot, to=volume)


def _join(key: tuple[str, ...]) -> str:
    """A scene file separates its keys with spaces, colons and semicolons, which names may hold."""
    return "/".join(quote(part, safe="") for part in key)
