"""Write one case's labels in another format. Nothing here needs torch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from MultiModalSegLib.data.declaration import builtin_task
from MultiModalSegLib.data.phases import LabelPhases
from MultiModalSegLib.data.provenance import Provenance
from MultiModalSegLib.data.series import Series
from MultiModalSegLib.data.task import Structure, Task
from MultiModalSegLib.data.volume import Grid, Volume
from MultiModalSegLib.datasets.label_folders import is_cohort, label_file
from MultiModalSegLib.io.formats import EXPORT_FORMATS, ending_of, stem_of
from MultiModalSegLib.io.results import refuse_to_replace_foreign, write_contours, write_labels
from MultiModalSegLib.labels.assignment import require_structure
from MultiModalSegLib.labels.conventions import PLAIN
from MultiModalSegLib.labels.label_maps import LabelMap, read_label_map
from MultiModalSegLib.messages import InputError, Note, require
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.storage import PathLike, as_path, refuse_to_replace, safe_file_name
from MultiModalSegLib.workflows.export_scan import Target, labels_and_target, notes_on_moving
from MultiModalSegLib.workflows.given_images import Given, given_image, given_labels
from MultiModalSegLib.workflows.results import Exported

_DICOM, _MESHES = ("dcm", "rtstruct"), ("stl", "glb")


@dataclass(frozen=True, eq=False)
class _Job:
    labels: LabelMap
    matched: LabelMap  # without the segments that the task does not know
    provenance: Provenance
    names: tuple[str, ...]  # the structures and regions to write
    stem: Path  # each file's path, less its ending
    target: Target
    inputs: Sequence[Path]
    reporter: Reporter

    def file(self, ending: str, name: str = "") -> Path:
        path = self.stem.with_name("_".join(filter(None, (self.stem.name, safe_file_name(name)))) + ending)
        refuse_to_replace([path], self.inputs)
        return path

    def files(self, ending: str, names: Sequence[str]) -> dict[str, Path]:
        """One for each structure. Names that differ only in case or punctuation are numbered."""
        plain = [safe_file_name(name).casefold() for name in names]
        return {
            name: self.file(ending, name if plain.count(key) == 1 else f"{name}_{number}")
            for number, (name, key) in enumerate(zip(names, plain, strict=True), 1)
        }

    def each(self, names: Sequence[str]) -> Iterator[tuple[Structure, Volume]]:
        for index, name in enumerate(names):
            structure = self.labels.task.as_structure(name)
            self.reporter.progress(f"Exporting {structure.title}", 0.2 + 0.8 * index / len(names))
            yield structure, self.labels.mask(name)


def export(
    labels: PathLike | Given,
    output: PathLike,
    *,
    format: str,
    scan: PathLike | Given = None,
    series: str | int | None = None,
    phase: int | None = None,
    structures: str | Sequence[str] = (),
    name: str | None = None,
    task: str | Task | None = None,
    convention: str | Sequence[str] | None = None,
    match: Mapping[str, str] | None = None,
    absent: str | Sequence[str] = (),
    reporter: Reporter = SILENT,
) -> Exported:
    """Write one case's labels as DICOM, as surfaces or as a label map, saying whether they were edited.

    Args:
        labels: Any labels that `evaluate` takes: a file, or a folder with one mask for each structure.
        output: The folder to write into.
        format: "dcm" (DICOM SEG), "rtstruct", "stl", "glb", "seg.nrrd" or "nii.gz".
        scan: The scan that the labels belong to. "dcm" and "rtstruct" need it as DICOM. Labels on another
            grid are moved onto the scan's; surfaces are not.
        series: The series' number or description, where `scan` holds several that could be meant.
        phase: The phase to write, counted from 1, where the labels or the DICOM series have several.
            Without it, "nii.gz" holds them all.
        structures: For "rtstruct", "stl" and "glb": the structures or regions to write, such as "WT,TC".
        name: What the files' names start with. By default it is the labels' own name.
        task: A built-in task's name, or a model's own task. By default the labels decide.
        convention: What the values mean, as in `evaluate`.
        match: The structure that a segment or value marks, as in `evaluate`.
        absent: Structures that have no segment because the patient has none.
        reporter: Receives progress.

    Returns:
        An `Exported`, with the `files`, the labels' `provenance` and any `notes`.

    Example:
        >>> export("edited.seg.nrrd", "for_planning", format="rtstruct", scan="exam/t1c").files
    """
    kind, source, folder = _format(format), given_labels(labels, "labels"), as_path(output)
    scan = None if scan is None else given_image(scan, "scan")
    require(source.exists(), f"There is no {source}.", "Check the path.")
    require(not folder.is_file(), f"The output {folder} is a file.", "Give a folder.")
    require(
        not is_cohort(source),
        f"{source} is no folder of one case's masks, each named for its structure.",
        "Give one case's labels.",
    )
    reporter.progress("Reading", 0)

    def read(grid: Grid | None) -> LabelMap:
        known = builtin_task(task) if task and isinstance(task, str) else task or None
        return read_label_map(
            source,
            convention=convention,
            match=match,
            absent=absent,
            task=known,
            scan_grid=grid,
            over_phases=True,
        )

    matched, target = labels_and_target(read, source, scan, str(series or "") or None, phase)
    if kind in _DICOM and not isinstance(target.scan, Series):
        lack = f"{scan} is not DICOM" if scan else "none was given"
        cause = f"A DICOM file refers to its source series, and {lack}."
        raise InputError(cause, "Give the series' folder.", code="no-series", option="scan", example="FOLDER")
    provenance = matched.with_unmatched().provenance
    keeps_phases = kind == "nii.gz" and phase is None and matched.phases is not None
    matched, ending = (matched, "") if keeps_phases else _in_phase(matched, phase)
    found = matched if keeps_phases else matched.with_unmatched()
    notes = [] if kind in _MESHES else notes_on_moving(found, target)
    stem = folder / (safe_file_name(name or _name_of(source)) or "labels")
    stem = stem.with_name(stem.name + ending)
    inputs = [source, *(source.iterdir() if source.is_dir() else ()), *([as_path(scan)] if scan else ())]
    job = _Job(found, matched, provenance, _chosen(found, structures, kind), stem, target, inputs, reporter)
    write = _write_meshes if kind in _MESHES else _write_rtstruct if kind == "rtstruct" else _write_voxels
    files, said = (_write_phases if keeps_phases else write)(job, kind)
    reporter.progress("Done", 1)
    return Exported(tuple(files), provenance, (*found.notes, *notes, *said))


def _format(text: str) -> str:
    kind = text.lower().lstrip(".")
    require(
        kind in EXPORT_FORMATS, f"There is no format {text!r}.", f"Use one of: {', '.join(EXPORT_FORMATS)}."
    )
    return kind


def _name_of(source: Path) -> str:
    """A file's own name keeps a case's reference and result apart. The case's is added if it is lacking."""
    case, stem = label_file(source).case, stem_of(source.name)
    if not ending_of(source.name):
        return case
    return stem if case.split("_")[0] in stem else f"{case}_{stem}"


def _in_phase(labels: LabelMap, phase: int | None) -> tuple[LabelMap, str]:
    """The labels of one phase, and what that adds to the files' names."""
    segments = labels.labelling.segments
    if not segments.phases:
        return labels, ""
    if phase is None or not 1 <= phase <= len(segments.phases):
        cause = f"{segments.path} has {len(segments.phases)} phases, and this format holds one."
        raise InputError(cause, "Choose it by its number.", code="phases", option="phase", example="1")
    return labels.in_phase(phase - 1), f"_phase{phase}"


def _chosen(labels: LabelMap, structures: str | Sequence[str], kind: str) -> tuple[str, ...]:
    """By default the structures, and the regions that they do not make up. A planner wants every region."""
    texts = [text.strip() for text in structures.split(",")] if isinstance(structures, str) else structures
    names = tuple(dict.fromkeys(require_structure(text, labels.task) for text in texts if text))
    require(
        not names or kind in ("rtstruct", *_MESHES),
        f"The format {kind} holds all the structures.",
        "Leave the choice out.",
        option="structures",
    )
    unknown = [name for name in names if name not in labels.names]
    require(
        not unknown,
        f"These labels do not tell {', '.join(unknown)} apart.",
        f"Choose from: {', '.join(labels.names)}.",
    )
    if names or kind == "rtstruct":
        return names or labels.names
    made_up = [one.name for one in labels.task.regions if set(one.structures) <= set(labels.names)]
    return tuple(name for name in labels.names if name not in made_up)


def _write_meshes(job: _Job, kind: str) -> tuple[list[Path], list[Note]]:
    from MultiModalSegLib.io.meshes import require_replaceable, write_glb, write_stl
    from MultiModalSegLib.spatial.meshes import surface_of

    filled = [name for name in job.names if job.labels.mask(name).voxels_zyx.any()]
    require(filled, "The labels mark nothing, so there is no surface to write.", code="empty")
    files = job.files(".stl", job.names) if kind == "stl" else {filled[0]: job.file(".glb")}
    for path in files.values():
        require_replaceable(path)
    meshes = {structure: surface_of(mask) for structure, mask in job.each(filled)}
    if kind == "glb":
        write_glb(meshes, job.labels.task.outer_names(filled), files[filled[0]], job.provenance)
    else:
        for structure, mesh in meshes.items():
            write_stl(mesh, files[structure.name], job.provenance)
        for name in files.keys() - filled:  # an earlier export's surface would pass for the present one
            files.pop(name).unlink(missing_ok=True)
    empty = ", ".join(name for name in job.names if name not in filled)
    return list(files.values()), [Note(f"No surface, as they mark nothing: {empty}.")] if empty else []


def _write_rtstruct(job: _Job, kind: str) -> tuple[list[Path], list[Note]]:
    assert isinstance(job.target.scan, Series)
    path, labels = job.file(".dcm", kind), job.labels
    masks = ((structure, job.target.placed(mask)) for structure, mask in job.each(job.names))
    return [path], write_contours(
        masks, labels.volume, path, labels.task, job.names, job.provenance, job.target.scan
    )


def _write_phases(job: _Job, kind: str) -> tuple[list[Path], list[Note]]:
    labels, made, target, path = job.labels, job.provenance, job.target, job.file(f".{kind}")
    phases = LabelPhases(target.grid, (target.placed(one).voxels_zyx for one in labels.phases or ()))
    notes = write_labels(
        phases, path, labels.task, labels.structures, made.algorithm, target.scan, made.state
    )
    return [path], notes


def _write_voxels(job: _Job, kind: str) -> tuple[list[Path], list[Note]]:
    """What one label map cannot hold, or cannot name, gets a file of its own."""
    labels, made, scan = job.labels, job.provenance, job.target.scan
    choices = [job.matched] if kind == "nii.gz" else [labels, job.matched]
    main = next((one for one in choices if one.fit_one_volume), None)
    apart = [name for name in labels.names if not (main and name in main.names)]
    whole, files = [job.file(f".{kind}")] if main else [], job.files(f".{kind}", apart)
    for path in (*whole, *files.values()):
        refuse_to_replace_foreign(path)

    def write(volume: Volume, path: Path, task: Task, structures: Sequence[Structure]) -> list[Note]:
        return write_labels(
            job.target.placed(volume),
            path,
            task,
            structures,
            made.algorithm,
            scan,
            made.state,
            labels.remarks,
        )

    notes = write(main.volume, whole[0], main.task, main.structures) if main else []
    for structure, mask in job.each(apart):
        alone = replace(structure, value=1)
        task = replace(labels.task, name=PLAIN, structures=(alone,), regions=(), undivided=None)
        notes += write(Volume(mask.voxels_zyx.view(np.uint8), mask.grid), files[alone.name], task, [alone])
    if apart:
        notes.append(Note(f"In files of their own, as one label map cannot hold them: {', '.join(apart)}."))
    return [*whole, *files.values()], notes
