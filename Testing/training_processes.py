"""Training in processes of its own. As a script, it trains as the JSON in its argument says."""

import atexit
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

ENVIRONMENT = os.environ | {
    "OMP_NUM_THREADS": "1",
    "PYTHONPATH": str(Path(__file__).parents[1]),  # the library need not be installed
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
}


def training_command(data, model, **options):
    return [__file__, json.dumps({"datasets": data, "output": model, **options}, default=str)]


def start(command):
    return subprocess.Popen([sys.executable, *command], env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)


def torchrun(command, processes=2):
    if sys.platform == "win32":
        pytest.skip("torchrun does not start with PyTorch's Windows build, which lacks libuv")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={processes}", "--master-addr=127.0.0.1"]
    return subprocess.run(
        [sys.executable, *launcher, f"--master-port={port}", *map(str, command)],
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=600,
    )


def main(options):
    """Prints each stage, and leaves this process' last weights, peak memory and threads beside the model."""
    from safetensors.torch import save_file

    from MultiModalSegLib import train
    from MultiModalSegLib.progress import Reporter
    from MultiModalSegLib.training import loop
    from MultiModalSegLib.training.runs import checkpoints

    class Printer(Reporter):
        def progress(self, stage, fraction):
            print(stage, flush=True)

    own_run, prefix = loop.Trainer.run, f"{options['output']}-{os.environ.get('RANK', 0)}"

    def run(trainer, reporter):
        weights = own_run(trainer, reporter)
        save_file({name: value.contiguous() for name, value in weights.items()}, f"{prefix}.safetensors")
        return weights

    loop.Trainer.run = run
    atexit.register(_note_threads, Path(f"{prefix}.threads"))  # runs after the library's own handler
    checkpoints.CHECKPOINT_SECONDS = options.pop("checkpoint_seconds", checkpoints.CHECKPOINT_SECONDS)
    try:
        train(**options, device="cpu", reporter=Printer())
    except KeyboardInterrupt:
        sys.exit(130)
    Path(f"{prefix}.peak").write_text(str(_peak_memory()))


def _note_threads(file):
    """Their names, on Linux."""
    file.write_text("".join(path.read_text() for path in Path("/proc/self/task").glob("*/comm")))


def _peak_memory():
    """On Linux, getrusage would start from the peak of the process that started this one."""
    if (status := Path("/proc/self/status")).exists():
        return next(line.split()[1] for line in status.read_text().splitlines() if line.startswith("VmHWM"))
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
