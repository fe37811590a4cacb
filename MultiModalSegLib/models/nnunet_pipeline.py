"""The part of an nnU-Net plan that inference needs, with every function it names drawn from a fixed list."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal

from MultiModalSegLib.messages import require

NNUNET = "nnunet"  # the network's name in recipes and models
RESAMPLED = ("data", "seg", "probabilities")

Scheme = Literal[
    "ZScoreNormalization",
    "CTNormalization",
    "NoNormalization",
    "RescaleTo01Normalization",
    "RGBTo01Normalization",
]


@dataclass(frozen=True)
class Resampler:
    function: Literal["resample_data_or_seg_to_shape", "resample_torch_fornnunet", "no_resampling_hack"]
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Channel:
    input: str
    scheme: Scheme
    masked: bool  # normalise over the non-zero voxels alone
    intensities: dict[str, float]  # statistics of the training structures, for CT


@dataclass(frozen=True)
class NnunetPipeline:
    channels: tuple[Channel, ...]
    orientation: Literal["stored", "ras", "lps"]  # of the arrays that it was trained on
    transpose: tuple[int, int, int]
    spacing_mm: tuple[float, ...]  # after transposing; two values for a 2D model
    patch: tuple[int, ...]
    resamplers: dict[str, Resampler]
    mirror_axes: tuple[int, ...]

    def __post_init__(self) -> None:
        require(set(self.resamplers) == set(RESAMPLED), f"resamplers must be {', '.join(RESAMPLED)}.")
        require(sorted(self.transpose) == [0, 1, 2], "transpose must be an order of 0, 1 and 2.")
        require(
            len(self.patch) in (2, 3) and len(self.spacing_mm) == len(self.patch),
            "patch and spacing_mm must both list two values, or both three.",
        )


def require_nnunet() -> None:
    require(
        find_spec("nnunetv2"),
        "nnU-Net models need the nnunetv2 package.",
        "Install it with: pip install 'nnunetv2>=2.8,<3'",
    )
