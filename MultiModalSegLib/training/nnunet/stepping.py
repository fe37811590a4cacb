"""Stepping nnU-Net's trainer, with its loaders, loss and schedule, for a number of steps or of seconds."""

import random
import time
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from torch import nn

from MultiModalSegLib.messages import FileInUseError
from MultiModalSegLib.training.nnunet.job import CONFIGURATION, NnunetJob
from MultiModalSegLib.training.runs.checkpoints import (
    CHECKPOINT_FILE,
    CHECKPOINT_SECONDS,
    TrainingState,
    load_checkpoint,
    save_checkpoint,
)
from MultiModalSegLib.training.runs.events import append_events
from MultiModalSegLib.training.runs.status import append_to_log


def train_fold(
    job: NnunetJob, fold: int, plans: dict[str, Any], dataset: dict[str, Any], emit: Callable[..., None]
) -> tuple[str, int]:
    """Returns nnU-Net's folder of results, and the number of steps taken."""
    _seed(job.seed, fold, 0)
    own_plans = deepcopy(plans) | {"continue_training": False}
    trainer = nnUNetTrainer(own_plans, CONFIGURATION, fold, dataset, torch.device(job.device))
    trainer.initial_lr = job.learning_rate
    trainer.on_train_start()
    # nnU-Net resumes by unpickling, so the run keeps checkpoints of its own kind.
    folder, weights = Path(job.fold_folders[fold]), nn.ParameterList(trainer.network.parameters())
    checkpoint, state = folder / CHECKPOINT_FILE, TrainingState()
    if checkpoint.exists():
        state, _ = load_checkpoint(checkpoint, weights, [trainer.optimizer])
        _seed(job.seed, fold, state.step)
    trainer.network.train()
    started, saved_seconds, losses = time.monotonic() - state.seconds, state.seconds, []
    while state.done < 1:
        trainer.lr_scheduler.step(int(state.done * trainer.num_epochs))
        losses.append(float(trainer.train_step(next(trainer.dataloader_train))["loss"]))
        state.step, state.seconds = state.step + 1, time.monotonic() - started
        by_time = state.seconds / job.seconds_per_fold if job.seconds_per_fold else 0
        state.done = min(max(state.step / job.steps, by_time), 1)
        emit(fold=fold, stage=f"Step {state.step}, loss {losses[-1]:.3f}", done=state.done)
        if state.done == 1 or state.seconds - saved_seconds >= CHECKPOINT_SECONDS:
            try:
                save_checkpoint(checkpoint, state, weights, [trainer.optimizer], {})
            except FileInUseError:
                if state.done == 1:  # any other is made up for by the next
                    raise
            append_to_log(folder, state.step, state.seconds, loss=fmean(losses))
            append_events(folder, state.step, {"loss": fmean(losses)})
            saved_seconds, losses = state.seconds, []
    trainer.current_epoch = trainer.num_epochs
    trainer.on_train_end()
    return trainer.output_folder_base, state.step


def _seed(*numbers: int) -> None:
    """nnU-Net and its augmentations draw from the global generators."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
