"""What the command does to a process of its own."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.platform


def run(code, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_"))}
    return subprocess.run(
        [sys.executable, "-c", code], env=inherited | variables, capture_output=True, text=True
    )


def test_a_prompt_exit_keeps_the_code_and_waits_for_threads_and_handlers():
    done = run(
        "import atexit, threading\n"
        "from MultiModalSegLib.process import with_prompt_exit\n"
        "def program():\n"
        "    atexit.register(print, 'handler', flush=True)\n"
        "    threading.Timer(0.1, print, ['thread'], {'flush': True}).start()\n"
        "    return 3\n"
        "with_prompt_exit(program)"
    )
    assert (done.returncode, done.stdout.split()) == (3, ["thread", "handler"])


@pytest.mark.parametrize(("given", "policy"), [({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE")])
def test_threads_are_set_up_before_their_libraries_load(given, policy):
    done = run(
        "import os, sys\n"
        "from MultiModalSegLib.cli.main import tune_libraries\n"
        "tune_libraries()\n"
        "print(os.environ['OMP_WAIT_POLICY'], {'numpy', 'torch'} & set(sys.modules) or '')",
        **given,
    )
    assert done.stdout.split() == [policy], done.stderr
