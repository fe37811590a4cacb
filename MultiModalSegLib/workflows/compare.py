"""Compare models and ready-made segmentations on one case or a cohort."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

from MultiModalSegLib.data.case import Case
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.content import settle_case
from MultiModalSegLib.datasets.frames import frames_apart, has_frames, with_frames_as_cases
from MultiModalSegLib.datasets.label_folders import Likeness
from MultiModalSegLib.datasets.lists import case_key
from MultiModalSegLib.distributed import join_processes, launched_processes
from MultiModalSegLib.evaluation.comparison import Comparison
from MultiModalSegLib.evaluation.metrics import METRICS
from MultiModalSegLib.evaluation.significance import paired_tests
from MultiModalSegLib.evaluation.statistics import summarise, with_best
from MultiModalSegLib.io.formats import COMPARISON_MARK
from MultiModalSegLib.io.frames import frame_named
from MultiModalSegLib.io.results import is_result
from MultiModalSegLib.io.tables import write_csv
from MultiModalSegLib.labels.choices import LabelChoices
from MultiModalSegLib.labels.conventions import Convention
from MultiModalSegLib.messages import Failure, InputError, Note, require
from MultiModalSegLib.process import collector_paused
from MultiModalSegLib.progress import SILENT, Reporter
from MultiModalSegLib.reports.paths import without_paths
from MultiModalSegLib.storage import PathLike, as_path, refuse_to_replace, write_json
from MultiModalSegLib.workflows.cohorts import CaseList, list_file, score_cohort, selected
from MultiModalSegLib.workflows.comparison.cases import (
    FOLDERS,
    CaseScores,
    ComparisonPlan,
    answers_to,
    scores_of,
)
from MultiModalSegLib.workflows.comparison.contenders import (
    Contender,
    LabelSource,
    baseline_among,
    contenders_of,
    leading_model,
)
from MultiModalSegLib.workflows.comparison.documents import (
    REPORT,
    write_paper_tables,
    write_report_and_figures,
)
from MultiModalSegLib.workflows.inputs import Inputs, find_models, task_and_cases, task_of

_FILES = ("scores.csv", "scores.json", "summary.csv", "tests.csv", "agreement.csv", "agreement.json", REPORT)


def compare(
    inputs: Inputs | None,
    output: PathLike,
    *,
    models: PathLike | Sequence[PathLike] = (),
    task: str | None = None,
    segmentations: Mapping[str, PathLike] | None = None,
    reference: PathLike | None = None,
    members: bool | None = None,
    ensemble: bool = False,
    baseline: PathLike | None = None,
    test_members: bool = False,
    convention: str | Sequence[str] | None = None,
    match: Mapping[str, str] | None = None,
    absent: str | Sequence[str] = (),
    cases: CaseList | None = None,
    report: bool = True,
    device: str = "auto",
    modality: str | None = None,
    order: str | Sequence[str] = (),
    series: Mapping[str, str | int] | None = None,
    force: bool = False,
    reporter: Reporter = SILENT,
) -> Comparison:
    """Run models on one case or a cohort, and score them and any ready-made segmentations.

    Args:
        inputs, task, device, modality, order, series, force, reporter: As in `segment`.
        output: A folder for the labels, the tables and the report. Calling again with it resumes.
        models: Names or folders. Those of other tasks are scored on the structures that they share.
        segmentations: Labels that were made elsewhere, by name: a file for one case, or a folder.
        reference: Likewise a file or a folder; by default, the labels beside the scans.
        members: Also score each member of a model alone, which is the default for a cohort.
        ensemble: Also score the ensemble of all the models.
        baseline: The model or segmentation that the others are tested against; by default the first.
        test_members: Also put the members into the tests, the figures and the tables for a paper.
        convention, match, absent, cases: As in `evaluate`.
        report: Write report.html, and its figures as SVG and PDF.

    Returns:
        A `Comparison`, with a row for each case, model and structure, their summary, the tests, and
        `to_look_at`, which gathers the failures and warnings by case.

    Example:
        >>> compare("cohort", "results", models=["brain", "mine"]).summary[0]["dice_mean"]
    """
    folder = Path(output).absolute()
    require(not folder.is_file(), f"The output {output} is a file, not a folder.", "Choose another name.")
    own = [folder / name for name in FOLDERS]
    ready = {name: LabelSource.open(as_path(path), own) for name, path in (segmentations or {}).items()}
    require(members is not False or not test_members, "Members cannot be tested unless they are scored.")
    members = (test_members or not isinstance(inputs, Mapping)) if members is None else members
    opened = find_models(models)
    named = task_of([leading_model(opened, task)] if opened and not ensemble else opened, task)
    contenders = contenders_of(opened, ready, members, ensemble)
    require(contenders, "There is nothing to compare.", "Give a model or a segmentation.")
    against = baseline_among(contenders, baseline)
    tested = [c.name for c in contenders if test_members or not c.entrant.member_of or c.name == against]
    for one in contenders:
        if one.entrant.kind == "model" and one.name != one.models[0].name:
            reporter.notice(Note(f"{one.name} is the model in {one.models[0].folder}."))
    choices = LabelChoices.parse(convention, match, absent, [contender.name for contender in contenders])
    plan = _plan(contenders, named, choices, folder, launched_processes().device_name(device), reporter)
    references = _references(inputs, reference, [*own, *(source.path for source in ready.values())])

    def reference_of(case: Case) -> Path | None:
        path = case.labels
        if references and (reference or (not path and case_key(case.name) in references.by_case)):
            path = references.file_for(case.name)
        own_answer = not reference and path and is_result(path)  # it would score itself a perfect 1
        return None if own_answer else path

    def reference_if_any(case: Case) -> Path | None:
        with suppress(InputError):
            return reference_of(case)
        return None

    if inputs or plan.runner:
        _, listed = task_and_cases(inputs or {}, named, modality, order, series, reporter, settle=False)
        found = {case.name: case for case in with_frames_as_cases(listed, reference_if_any, reporter)}
    else:
        found = _cases_of(references or next(iter(ready.values())))
    chosen = {
        name: settle_case(replace(found[name], trusted=force)) for name in selected(found, cases, reporter)
    }
    sources = [*ready.values(), *([references] if references else [])]
    for source in sources:
        require(
            source.is_cohort or len(chosen) == 1 or _are_frames_in(chosen, source.path),
            f"{source.path} is one file for several cases.",
            "Give a folder.",
        )
    given = [path for one in sources for path in one.files] + [p for c in found.values() for p in c.files]
    refuse_to_replace(_outputs(plan, chosen), [*given, *list_file(cases)])
    places = [*given, *_outputs(plan, chosen), *(file for model in opened for file in model.weights_files)]

    processes = join_processes()  # only now, so that none writes while another still lists the cases
    processes.on_leader(lambda: _claim(folder))
    started, own_cases = count(), len(processes.share(list(chosen)))

    def work(name: str, settled: Collection[Convention]) -> CaseScores:
        start = min(next(started), own_cases - 1) / own_cases
        share = reporter.part(
            0.9 * start, 0.9 * (start + 1 / own_cases), f"{name}: " if len(chosen) > 1 else ""
        )
        share.progress("Reading", 0)
        wanted = reference_of(chosen[name])
        require(
            wanted or len(contenders) > 1,
            f"{name} has no reference.",
            "Add a second model, or give a reference.",
            code="no-reference",
            option="reference",
            example="FILE",
        )
        answers = answers_to(chosen[name], wanted, plan, settled, share.part(0, 0.9))
        share.progress("Scoring", 0.9)
        return scores_of(answers, plan, with_maps=len(chosen) == 1)

    done: Mapping[str, CaseScores]
    done, failures = score_cohort(list(chosen), work, lambda scores: scores.convention, processes.map)
    if not any(scores.failures for scores in done.values()):  # a failed contender's segments were not seen
        choices.require_used({key for scores in done.values() for key in scores.used_matches})
    gathered = _gathered(list(done.values()), failures, contenders, against, tested)
    comparison = processes.on_leader(partial(_write_tables, gathered, folder, places))
    comparison = processes.on_leader(partial(write_paper_tables, comparison, folder, reporter))
    if report:
        reporter.progress("Writing the report", 0.9)
        settled = [scores.convention for scores in done.values() if scores.convention]
        comparison = processes.on_leader(
            partial(write_report_and_figures, comparison, chosen, plan, settled, places, reporter)
        )
    reporter.progress("Done", 1)
    return comparison


def _claim(folder: Path) -> None:
    """Mark the folder as a comparison's. Each run replaces its tables, so anyone else's are refused."""
    if not (folder / COMPARISON_MARK).exists():
        theirs = ", ".join(name for name in _FILES if (folder / name).exists())
        require(not theirs, f"{folder} holds {theirs}, which no comparison wrote.", "Choose another folder.")
        write_json(folder / COMPARISON_MARK, list(_FILES))


def _plan(
    contenders: Sequence[Contender],
    task: Task | None,
    choices: LabelChoices,
    folder: Path,
    device: str,
    reporter: Reporter,
) -> ComparisonPlan:
    if not any(contender.models for contender in contenders):
        return ComparisonPlan(contenders, task, None, choices, folder)
    assert task
    with collector_paused():
        from MultiModalSegLib.workflows.comparison.model_runs import ModelRunner  # brings torch

    return ComparisonPlan(contenders, task, ModelRunner(contenders, task, device, reporter), choices, folder)


def _references(
    inputs: Inputs | None, reference: PathLike | None, leave_out: Sequence[Path]
) -> LabelSource | None:
    """Among scans, only a file that is named as labels counts as a reference."""
    if reference is None and (not inputs or isinstance(inputs, Mapping) or not Path(inputs).is_dir()):
        return None
    source = LabelSource.open(as_path(reference or inputs), leave_out)  # type: ignore[arg-type]
    least = Likeness.MASK if reference else Likeness.LABELS
    kept = {key: files for key, files in source.by_case.items() if files.likeness >= least}
    return replace(source, by_case=kept) if source.is_cohort else source


def _cases_of(labels: LabelSource) -> dict[str, Case]:
    require(labels.by_case, f"{labels.path} holds no label files.", "Check the path.")
    return {one.case: Case(one.case, {}) for files in labels.by_case.values() for one in frames_apart(files)}


def _are_frames_in(cases: Collection[str], labels: Path) -> bool:
    wholes = {named and named[0] for named in map(frame_named, cases)}
    return has_frames(labels) and len(wholes) == 1 and all(wholes)


def _outputs(plan: ComparisonPlan, cases: Collection[str]) -> list[Path]:
    names = [contender.name for contender in plan.contenders]
    labels = [plan.labels_file(case, one.name) for case in cases for one in plan.contenders if one.models]
    maps = [plan.map_file(case, name) for case in cases for name in (None, *names) if len(cases) == 1]
    return [*labels, *maps, *(plan.output / name for name in _FILES)]


def _gathered(
    done: Sequence[CaseScores],
    failures: Sequence[Failure],
    contenders: Sequence[Contender],
    baseline: str,
    tested: Sequence[str],
) -> Comparison:
    rows = [row for scores in done for row in scores.rows]
    agreement = [row for scores in done for row in scores.agreement]
    return Comparison(
        contenders=tuple(contender.entrant for contender in contenders),
        metrics=tuple(
            metric for key, metric in METRICS.items() if any(key in row for row in rows or agreement)
        ),
        cases=tuple(scores.compared for scores in done),
        rows=with_best(rows, "case", "structure"),
        summary=with_best(summarise(rows, "model", "structure"), "structure", suffix="_mean"),
        tests=paired_tests(rows, tested, baseline),
        agreement=agreement,
        agreement_summary=summarise(agreement, "model", "other", "structure"),
        failures=(*failures, *(failure for scores in done for failure in scores.failures)),
        files={},
        baseline=baseline,
        tested=tuple(tested),
    )


def _write_tables(comparison: Comparison, folder: Path, places: Sequence[Path]) -> Comparison:
    """An earlier run's file is removed if this run has no rows for it, so that none is outdated."""
    tables = {"scores": comparison.rows, "summary": comparison.summary}
    tables |= {"tests": comparison.tests, "agreement": comparison.agreement}
    files = {}
    for path in (folder / name for name in _FILES):
        rows = [{key: row[key] for key in row if key != "best"} for row in tables.get(path.stem, ())]
        for row in rows:
            if row.get("warning"):
                row["warning"] = without_paths(row["warning"], places)
        if rows:
            (write_csv if path.suffix == ".csv" else write_json)(path, rows)
            files[path.name] = path
        else:
            with suppress(OSError):
                path.unlink()
    return replace(comparison, files=files)
