"""The rows by device and short name, in the order in which they run: the longest last."""

from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import peer_rows, wait_rows
from benchmarks.bench import Bench
from benchmarks.results import Result

Row = Callable[[Bench], Iterator[Result]]

ROWS: dict[str, dict[str, Row]] = {
    "cpu": {
        "brain-monai": peer_rows.brain_against_monai,
        "brain-monai-bf16": partial(peer_rows.brain_against_monai, bf16=True),
        "busy": wait_rows.beside_training,
        "raw": peer_rows.raw_exam,
        "metrics": peer_rows.metrics,
        "help": wait_rows.help_text,
        "long-ct": wait_rows.long_ct,
        "module": wait_rows.module_load,
        "panel-brain": wait_rows.brain_panel,
        "panel-heart": wait_rows.heart_panel,
        "headless": wait_rows.headless,
        "python": wait_rows.python_call,
        "answers": wait_rows.answers,
        "evaluate-5": partial(wait_rows.evaluate, many=False),
        "compare-5": partial(wait_rows.compare, many=False),
        "training": peer_rows.training,
        "training-bf16": partial(peer_rows.training, bf16=True),
        "brain-avx2": partial(peer_rows.network, name="brain", avx2=True),
        "brain-nnunet": peer_rows.brain_against_nnunet,
        "heart-nnunet": peer_rows.heart_against_nnunet,
        "unet": partial(peer_rows.network, name="brain-unet", avx2=False),
        "unet-avx2": partial(peer_rows.network, name="brain-unet", avx2=True),
        "scalenet": partial(peer_rows.network, name="sn31ave1", avx2=False),
        "scalenet-avx2": partial(peer_rows.network, name="sn31ave1", avx2=True),
        "cohort": peer_rows.cohort,
        "evaluate-500": partial(wait_rows.evaluate, many=True),
        "compare-500": partial(wait_rows.compare, many=True),
    },
    "cuda": {
        "tests": wait_rows.cuda_tests,
        "warm": peer_rows.warm_against_monai,
        "cohort": peer_rows.cohort,
        "training": peer_rows.training,
    },
}
