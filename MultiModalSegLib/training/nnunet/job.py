"""What the nnU-Net process is asked to do, and where it keeps its files."""

from dataclasses import dataclass

DATASET = "Dataset001_MultiModalSeg"
PLANS = "nnUNetPlans"
CONFIGURATION = "3d_fullres"  # the one that the thesis ran
# The variables through which nnunetv2 finds its folders, and those folders' names in the run's.
FOLDERS = {"nnUNet_raw": "raw", "nnUNet_preprocessed": "preprocessed", "nnUNet_results": "results"}


@dataclass(frozen=True)
class Overrides:
    """A recipe's network arguments. The planner decides whatever is left out."""

    width: int | None = None
    patch: tuple[int, int, int] | None = None
    batch: int | None = None


@dataclass(frozen=True)
class NnunetJob:
    overrides: Overrides
    spacing_mm: tuple[float, float, float] | None
    steps: int
    learning_rate: float
    seconds_per_fold: float | None
    seed: int
    device: str
    fold_folders: tuple[str, ...]  # for our checkpoints and logs
