"""The `multimodalseg` command."""

import errno
import faulthandler
import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from tqdm import tqdm

from MultiModalSegLib.cli.arguments import run_command
from MultiModalSegLib.cli.text import BAD_INPUT, as_flag, exit_code_for
from MultiModalSegLib.distributed import launched_processes
from MultiModalSegLib.messages import InputError, Note, notes_of
from MultiModalSegLib.process import claim_process, tune_libraries, with_prompt_exit
from MultiModalSegLib.progress import Reporter

_INTERRUPTED = 130


class _Terminal(Reporter):
    """A bar on standard error, shown only on a terminal. Under torchrun, only the leader `speaks`."""

    def __init__(self, speaks: bool) -> None:
        self._speaks = speaks
        layout = "{percentage:3.0f}%|{bar:24}| {elapsed}<{remaining} {desc}"
        self.bar = tqdm(
            total=1,
            bar_format=layout,
            disable=None if speaks else True,
            leave=False,
            delay=0.2,
            miniters=0,
            smoothing=0,
        )

    def progress(self, stage: str, fraction: float) -> None:
        self.bar.set_description_str(stage, refresh=False)
        self.bar.update(min(fraction, 1) - self.bar.n)

    def notice(self, note: Note) -> None:
        if self._speaks:
            with suppress(OSError):  # the work goes on when nobody reads
                self.bar.write(note.text(as_flag), sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    processes = launched_processes()
    terminal = _Terminal(processes.is_leader)
    try:
        with terminal.bar:
            outcome = run_command(sys.argv[1:] if arguments is None else arguments, terminal)
    except Exception as error:
        notes = notes_of(error)
        heading = "Error" if processes.is_leader else f"Error in process {processes.rank}"
        with suppress(OSError):
            print(f"{heading}: {InputError.of(notes).text(as_flag)}", file=sys.stderr)
        return exit_code_for(notes)
    except KeyboardInterrupt:
        return _INTERRUPTED
    try:
        if processes.is_leader:
            print(outcome.text, flush=True)
    except OSError as error:
        # A pipe that its reader has closed, as `head` does, is no error. Windows reports it as EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            print(f"Error: Cannot write to standard output: {error.strerror}.", file=sys.stderr)
            return BAD_INPUT
    return outcome.exit_code


def process_main() -> int:
    """As `main`, for a process that does nothing else."""
    claim_process()
    tune_libraries()
    if sys.stderr:  # a crash inside a compiled library must not be silent
        faulthandler.enable(sys.stderr, all_threads=False)
    try:
        return with_prompt_exit(main)
    finally:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            try:
                stream.flush()
            except OSError:  # or Python would try again as it exits, and complain
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
