"""Names in the Brain Imaging Data Structure, such as sub-01_ses-2_ce-gad_run-1_T1w.nii.gz."""

import re
from dataclasses import replace
from pathlib import Path

from MultiModalSegLib.data.declaration import input_function
from MultiModalSegLib.data.task import Task
from MultiModalSegLib.datasets.names import ParsedName, contrast_in, parse_name
from MultiModalSegLib.io.formats import stem_of

_NAME = re.compile(r"(sub-[^\W_]+(?:_[a-z]+-[^_]+)*)_([^\W_]+)", re.IGNORECASE)
_SIDE_FOLDERS = {"derivatives", "sourcedata", "code"}
# These tell one session's files apart. Any other entity, such as a study's own `visit`, names the case.
_WITHIN_A_SESSION = {
    *("acq", "ce", "rec", "run", "echo", "flip", "inv", "mt", "part", "chunk", "task", "dir", "mod", "trc"),
    *("space", "res", "den", "desc", "label", "seg", "hemi", "suffix"),
}
# The standard's suffixes for anatomical scans that are no input.
_OTHER_SUFFIX = re.compile(
    r"\w+map|unit1|mp2rage|irt1|vfa|mese|megre|mtr|mts|mpm|pdt2|t1rho|inplanet[12]|defacemask|m0scan",
    re.IGNORECASE,
)
_NO_AGENT = {"none", "no", "false", "0"}


def entities_of(path: Path) -> dict[str, str]:
    """The entities and, under "suffix", the last word; empty for any other kind of name."""
    name = _NAME.fullmatch(stem_of(path.name))
    if not name:
        return {}
    pairs = (pair.partition("-") for pair in name[1].split("_"))
    return {key.lower(): value for key, _, value in pairs} | {"suffix": name[2]}


def parse_bids(path: Path, task: Task) -> ParsedName | None:
    """A subject's session is one case. Only the suffix names the input, and only `ce` or `acq` the agent."""
    entities = entities_of(path)
    if not entities or not task.paired:
        return None
    case = "_".join(f"{key}-{value}" for key, value in entities.items() if key not in _WITHIN_A_SESSION)
    parsed = parse_name(entities["suffix"], task)
    kind = "labels" if parse_name(path.name, task).kind == "labels" else parsed.kind
    if entities.get("part", "mag") != "mag" or _OTHER_SUFFIX.fullmatch(entities["suffix"]):
        return ParsedName(case, kind, None, case, is_other=True)
    contrast = contrast_in(entities.get("acq", ""), task)
    if agent := entities.get("ce"):
        contrast = agent.lower() not in _NO_AGENT and contrast_in(agent, task) is not False
    name_scan = input_function(task, "name_scan")
    if parsed.input and name_scan and contrast is not None:
        named = name_scan([], [parsed.input], contrast)
        parsed = replace(parsed, input=named if named in task.input_names else None, contrast=contrast)
    return replace(parsed, case=case, start=case, kind=kind)


def preference(path: Path) -> tuple[bool, int, int]:
    """Among a session's files for one input: not derived, then the fewest entities, then the last run."""
    entities = entities_of(path)
    run = entities.pop("run", "")
    return not {"desc", "space"} & set(entities), -len(entities), int(run) if run.isdecimal() else 0


def without_side_folders(files: list[Path], root: Path) -> list[Path]:
    """Leave out a data set's derivatives and source data, which repeat its subjects."""
    places = {path: path.relative_to(root).parts for path in files}
    data_sets = {
        parts[:depth]
        for path, parts in places.items()
        for depth, name in enumerate(parts[:-1])
        if name.startswith("sub-") and entities_of(path)
    }
    return [
        path
        for path, parts in places.items()
        if not any(name in _SIDE_FOLDERS and parts[:depth] in data_sets for depth, name in enumerate(parts))
    ]
