"""What a built-in task declares in tasks/<name>/task.toml. Shared code asks this, never the task's name."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from MultiModalSegLib.data.task import Code, Structure, Task
from MultiModalSegLib.messages import require
from MultiModalSegLib.schema import parse, read_toml

TASKS_FOLDER = Path(__file__).parents[1] / "tasks"


@dataclass(frozen=True)
class Functions:
    """Each is "module.function" in the task's folder, and is imported when it is first needed."""

    name_scan: str = ""  # (words, their inputs, contrast) -> input, where one word does not settle a name
    name_series: str = ""  # (Acquisition) -> input, "other", or None if a DICOM series' tags do not say
    rank_series: str = ""  # (Series) -> a number; of several series for one input, the highest is taken
    claims_exam: str = ""  # (Series) -> whether an exam that holds it is no sign of any other task
    order_volumes: str = ""  # (volumes) -> their inputs, or () if unsure, for a 4D file that does not say
    identify_scan: str = ""  # (volume, the other scans by input) -> its input, or None if there is a doubt
    contrast_score: str = ""  # (volume) -> the log odds that it shows contrast agent
    is_stack: str = ""  # (input, spacing_zyx_mm, shape_zyx) -> whether the scan is one for `stack_model`
    head_start: str = ""  # (Exam), on another thread once it is read; it may not import torch
    check_scans: str = ""  # (Exam, ModelSpec), before the intake
    intake: str = ""  # (Exam, device, Reporter) -> Exam with its scans on one grid
    # (Exam, Probabilities, ModelSpec, region or None, a function that runs the models on another Exam)
    check_result: str = ""
    settle_labels: str = ""  # (codes, candidates, voxel_mm): what anatomy says of a partly labelled case
    mend_self_training: str = ""  # (Task, Example, classes, sure): corrects model-labelled voxels
    size_rule: str = ""  # (a lesion's Measure, its upright mask) -> if it is measurable; None if no rule
    # (the first exam's Changes to each later one, those of the last step) -> the last exam's Thresholds
    thresholds: str = ""


@dataclass(frozen=True)
class Measures:
    """What `measure` gives beside volumes and the diameters of the `lesion_wise` structures."""

    sided: bool = False  # the organ is symmetric, so a lesion lies left or right of its midline
    indexed: bool = False  # volumes and masses are also given for each m² of body surface
    density_g_per_ml: dict[str, float] = field(default_factory=dict)  # the structures that have a mass
    ventricles: tuple[str, ...] = ()  # get an ejection fraction over phases; the first marks end-diastole
    wall: str = ""  # their muscle, which keeps its volume over the phases
    size_rule: str = ""  # what to call the rule of `Functions.size_rule`
    method: str = ""  # sentences that tell a reader how the figures were taken
    thresholds: str = ""  # likewise for those of `Functions.thresholds`
    follow_up_caveat: str = ""  # what a reader of a follow-up must know of the default model
    pictured_on: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # by structure: the best inputs first


@dataclass(frozen=True)
class Naming:
    """What a structure is called in one kind of disease."""

    title: str
    type: Code | None = None  # in place of the task's coded type

    def applied_to(self, structure: Structure) -> Structure:
        term = structure.term and replace(structure.term, type=self.type or structure.term.type)
        return replace(structure, title=self.title, term=term)


@dataclass(frozen=True)
class Declaration:
    task: Task
    rank: int = 100  # the lowest comes first in lists, and takes an input that several tasks have
    model: str = ""  # the default one, by its name in the catalogue
    stack_model: str = ""  # takes its place for stacks of thick slices; stack_recipe.toml trains one
    modalities: dict[str, str] = field(default_factory=dict)  # by input, as DICOM names them
    spellings: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by input: words in scans' names
    name_words: dict[str, tuple[str, ...]] = field(default_factory=dict)  # more for datasets/names.py
    caseless_names: str = ""  # a pattern for the names of files whose folder alone says whose they are
    scan_names: dict[str, str] = field(default_factory=dict)  # by input: a pattern for data sets' files
    other_files: str = ""  # a pattern for those of their files that are for no input, with their labels
    contrast_pair: tuple[str, ...] = ()  # two inputs that differ only by contrast agent, the plain one first
    synonyms: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by structure: segments' names
    wordings: dict[str, dict[str, Naming]] = field(default_factory=dict)  # by model, then by structure
    anatomy: str = ""  # a pattern; a DICOM series that is described so is no sign of any other task
    shown_by: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the inputs that show a structure
    runs_off: tuple[str, ...] = ()  # structures that any scan cuts off, and that get no warning for it
    lesion_wise: tuple[str, ...] = ()  # the structures and regions that are also scored lesion by lesion
    intake_setting: str = ""  # the preprocessing key by which a model of any task asks for this intake
    mask_model: str = ""  # the model with which the intake finds the organ
    measures: Measures = Measures()
    functions: Functions = Functions()

    @property
    def folder(self) -> Path:
        return TASKS_FOLDER / self.task.name

    def is_stack(self, input_name: str, spacing_zyx_mm: Iterable[float], shape_zyx: Iterable[int]) -> bool:
        test = self.function("is_stack")
        return bool(test and test(input_name, tuple(spacing_zyx_mm), tuple(shape_zyx)))

    def worded(self, task: Task, wording: str) -> Task:
        """The task in other words. Short names and values stay, so that results can be compared."""
        names, plain = self.wordings[wording], {one.name: one for one in self.task.structures}
        usual = (plain.get(one.name, one) for one in task.structures)
        structures = tuple(names[one.name].applied_to(one) if one.name in names else one for one in usual)
        return replace(task, structures=structures)

    def function(self, role: str) -> Callable[..., Any] | None:
        module, _, name = getattr(self.functions, role).rpartition(".")
        return (
            getattr(import_module(f"MultiModalSegLib.tasks.{self.task.name}.{module}"), name)
            if name
            else None
        )


@cache
def declarations() -> dict[str, Declaration]:
    found = [parse(Declaration, read_toml(path), path) for path in sorted(TASKS_FOLDER.glob("*/task.toml"))]
    return {one.task.name: one for one in sorted(found, key=lambda one: one.rank)}


def builtin_tasks() -> dict[str, Task]:
    return {name: declared.task for name, declared in declarations().items()}


def builtin_task(name: str) -> Task:
    tasks = builtin_tasks()
    require(name.lower() in tasks, f"There is no task {name!r}.", f"Use one of: {', '.join(tasks)}.")
    return tasks[name.lower()]


def is_builtin(task: Task) -> bool:
    return task.name in declarations()


def declaration_of(task: Task) -> Declaration:
    """Return an empty declaration for a user's own task."""
    return declarations().get(task.name) or Declaration(task)


@cache
def declarations_with(inputs: tuple[str, ...]) -> list[Declaration]:
    """The tasks that have any of these inputs. A user's task with a `flair` gains what is known of FLAIR."""
    names = {name.lower() for name in inputs}
    return [declared for declared in declarations().values() if names & set(declared.task.input_names)]


def input_function(task: Task, role: str) -> Callable[..., Any] | None:
    """A function that recognises inputs, from the first declaration that shares one with the task."""
    return next(filter(None, (one.function(role) for one in declarations_with(task.input_names))), None)


def modality_of(input_name: str) -> str | None:
    """The DICOM modality that an input must have, if any task declares one."""
    known = (declared.modalities.get(input_name.lower()) for declared in declarations_with((input_name,)))
    return next(filter(None, known), None)
