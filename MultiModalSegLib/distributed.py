"""The processes that torchrun started for one command. Without it, a group of one that needs no torch."""

import atexit
import gc
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from MultiModalSegLib.messages import InputError

T = TypeVar("T")
R = TypeVar("R")

_LONGEST_WAIT = timedelta(days=2)  # one may work through a cohort alone; torchrun ends all if one dies


@dataclass(frozen=True)
class ProcessGroup:
    """Every process must make the same calls of `on_all`, `map` and `on_leader`, in the same order."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0  # on this machine

    @property
    def is_leader(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.rank :: self.size]

    def on_all(self, work: Callable[[], T]) -> list[T]:
        """Each one's result. Bad input or an interruption in one is raised in all, so none waits."""
        if self.size == 1:
            return [work()]
        from torch import distributed

        outcomes: list[Any] = [None] * self.size
        try:
            own: object = work()
        except (InputError, KeyboardInterrupt) as error:
            own = error
        distributed.all_gather_object(outcomes, own)
        for outcome in outcomes:
            if isinstance(outcome, InputError | KeyboardInterrupt):
                raise outcome
        return outcomes

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """The items are shared out, and all get every result, in order."""
        shares = self.on_all(lambda: [work(item) for item in self.share(items)])
        return [shares[index % self.size][index // self.size] for index in range(len(items))]

    def on_leader(self, work: Callable[[], T]) -> T:
        """The leader works, and all get its result."""
        return self.on_all(lambda: work() if self.is_leader else None)[0]  # type: ignore[return-value]

    def device_name(self, asked: str) -> str:
        """Each process on a machine takes a GPU of its own."""
        if self.size == 1 or asked.lower() not in ("auto", "cuda"):
            return asked
        import torch

        if not torch.cuda.is_available():
            return "cpu" if asked.lower() == "auto" else asked
        return f"cuda:{self.local_rank}"


SINGLE_PROCESS = ProcessGroup()


def launched_processes() -> ProcessGroup:
    """As torchrun's variables describe it. A cluster may set some of them for a single process too."""
    names = ("RANK", "WORLD_SIZE", "LOCAL_RANK")
    if "MASTER_ADDR" not in os.environ or not all(os.environ.get(name, "").isdecimal() for name in names):
        return SINGLE_PROCESS
    return ProcessGroup(*(int(os.environ[name]) for name in names))


def join_processes() -> ProcessGroup:
    processes = launched_processes()
    if processes.size == 1:
        return processes
    import torch
    import torch.distributed.nn  # if loaded later, its default arguments would keep the group alive for good
    from torch import distributed

    if not distributed.is_initialized():  # kept for later calls: a group cannot safely be formed twice
        has_gpu = torch.cuda.device_count() > processes.local_rank and distributed.is_nccl_available()
        if has_gpu:
            torch.cuda.set_device(processes.local_rank)
        distributed.init_process_group("cpu:gloo,cuda:nccl" if has_gpu else "gloo", timeout=_LONGEST_WAIT)
        atexit.register(_leave_processes)
    return processes


def _leave_processes() -> None:
    """End gloo's threads: one that frees a tensor while Python shuts down aborts the process.

    They end only when nothing refers to the group, so discarded networks are collected first.
    """
    from torch import distributed

    gc.unfreeze()
    gc.collect()
    distributed.destroy_process_group()
