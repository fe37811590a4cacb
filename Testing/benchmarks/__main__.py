"""Times us and the peers in turn, and prints a Markdown table. It wants an idle Linux machine.

    PYTHONPATH=Testing python -m benchmarks DATA ORIGINALS

DATA holds the folders brain, heads and heart_ct; ORIGINALS holds a full-size case in brain and in heart_ct.
"""

import compileall
import json
import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from benchmarks import table
from benchmarks.bench import Bench
from benchmarks.processes import ROOT
from benchmarks.results import Result
from benchmarks.rows import ROWS


def results_of(name: str, bench: Bench) -> Iterator[Result]:
    """A fault ends only its own row."""
    try:
        yield from ROWS[bench.device][name](bench)
    except Exception as error:
        print(f"{name}: {error}", file=sys.stderr, flush=True)
        last_line = str(error).strip().rpartition("\n")[2]
        yield Result(name, (), fault=last_line or type(error).__name__)


def run(bench: Bench, names: Sequence[str], json_file: Path | None = None) -> bool:
    """Whether every row ran. A missed target is a finding, not a fault."""
    print(f"{table.machine_line(bench.machine)}\n\n{table.HEADER}", flush=True)
    rows = []
    for name in names:
        for result in results_of(name, bench):
            print(table.line(result), flush=True)
            rows.append({"row": name, **asdict(result), "met": result.met})
            if json_file:
                json_file.write_text(json.dumps({"machine": bench.machine, "rows": rows}, indent=1))
    return not any(row["fault"] for row in rows)


def _count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("give 1 or more")
    return int(text)


def main() -> int:
    listed = "\n\n".join(f"rows on {device}: {' '.join(rows)}" for device, rows in ROWS.items())
    parser = ArgumentParser(
        "benchmarks", description=__doc__, epilog=listed, formatter_class=RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("originals", type=Path, metavar="ORIGINALS")
    parser.add_argument("--only", nargs="+", metavar="ROW", help="these rows, in this order")
    parser.add_argument("--rounds", type=_count, default=3, metavar="N", help="default: 3")
    parser.add_argument("--peer-rounds", type=_count, metavar="N", help="for the peers that take minutes")
    parser.add_argument("--device", choices=ROWS, default="cpu")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every round's figures")
    options = parser.parse_args()
    names = options.only or list(ROWS[options.device])
    if unknown := [name for name in names if name not in ROWS[options.device]]:
        parser.error(f"There is no row {', '.join(unknown)} on {options.device}. --help lists the rows.")
    for folder in (options.data / "brain", options.originals / "brain", Path(options.json or "").parent):
        if not folder.is_dir():
            parser.error(f"There is no folder {folder}.")
    # pip compiled the peers. Where Python may not write bytecode, we would be compiled at every start.
    for package in ("MultiModalSegLib", "MultiModalSeg"):
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory(prefix="benchmarks-") as scratch:
        folders = (options.data.resolve(), options.originals.resolve(), Path(scratch))
        bench = Bench(*folders, options.device, options.rounds, options.peer_rounds)
        return 0 if run(bench, names, options.json) else 1


if __name__ == "__main__":
    sys.exit(main())
