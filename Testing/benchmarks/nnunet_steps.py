"""nnunetv2's own predictor on one case's files: one fold, no mirroring, and otherwise its defaults.

python -m benchmarks.nnunet_steps MODEL_FOLDER OUTPUT_FOLDER FILE...

This is its sequential path. Its command also starts helper processes, which only slow a single case.
"""

import os
import sys
from pathlib import Path

import torch


def main(model: str, output: str, *files: str) -> None:
    # Read on import. It would export with eight threads, however many the cores.
    os.environ["nnUNet_def_n_proc"] = str(torch.get_num_threads())  # noqa: SIM112 (nnU-Net's spelling)
    from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

    predictor = nnUNetPredictor(use_mirroring=False, device=torch.device("cpu"), allow_tqdm=False)
    predictor.initialize_from_trained_model_folder(model, (0,))
    predictor.predict_from_files_sequential([list(files)], [str(Path(output, "labels"))])


if __name__ == "__main__":
    main(*sys.argv[1:])
