"""The `multimodalseg` command."""

import sys
from collections.abc import Sequence

from tqdm import tqdm

from MultiModalSegLib.cli.arguments import run_command
from MultiModalSegLib.cli.outcome import BAD_INPUT
from MultiModalSegLib.errors import InputError
from MultiModalSegLib.reporting import Reporter

_INTERRUPTED = 130


class _Terminal(Reporter):
    """A bar on standard error, shown only on a terminal."""

    def __init__(self) -> None:
        layout = "{percentage:3.0f}%|{bar:24}| {elapsed}<{remaining} {desc}"
        self.bar = tqdm(
            total=1, bar_format=layout, disable=None, leave=False, delay=0.2, miniters=0, smoothing=0
        )

    def progress(self, stage: str, fraction: float) -> None:
        self.bar.set_description_str(stage, refresh=False)
        self.bar.update(min(fraction, 1) - self.bar.n)

    def notice(self, message: str) -> None:
        self.bar.write(message, sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    terminal = _Terminal()
    try:
        with terminal.bar:
            outcome = run_command(sys.argv[1:] if arguments is None else arguments, terminal)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    print(outcome.text)
    return outcome.exit_code
