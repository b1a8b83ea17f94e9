"""What the command does to its own process, and what that must leave intact."""

import os
import subprocess
import sys

import pytest
from helpers import (
    COMMAND,
    SAMPLE,
)

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def python(code):
    code = f"import atexit, os, sys\nfrom vidkernel.cli.process import tuned\n{code}"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@on_linux
@pytest.mark.parametrize(("before", "after"), [("OTHER", "BATCH"), ("IDLE", "IDLE")])
def test_long_turns_keep_the_users_priority_and_policy(before, after):
    chosen = f"os.sched_setscheduler(0, os.SCHED_{before}, os.sched_param(0))"
    if python(f"os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0)); {chosen}").returncode:
        pytest.skip("this system refuses scheduling policies")
    result = python(
        f"{chosen}; os.nice(2)\nwith tuned(): print(os.sched_getscheduler(0), os.nice(0))"
    )
    assert result.stdout == f"{getattr(os, f'SCHED_{after}')} {min(os.nice(0) + 2, 19)}\n"


@pytest.mark.parametrize(
    ("ending", "status"), [("sys.exit(0)", 0), ("sys.exit(3)", 3), ("1 / 0", 1)]
)
def test_the_quick_exit_keeps_the_status_and_libraries_handlers(ending, status):
    result = python(f"with tuned(): atexit.register(os.mkdir, 'cleaned'); {ending}")
    assert result.returncode == status
    assert os.path.isdir("cleaned")


@on_linux
@pytest.mark.parametrize("arguments", [["--version"], ["hash", SAMPLE]])
def test_a_result_redirected_to_a_full_disk(arguments, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [*COMMAND, *arguments], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert result.returncode == 1
    assert result.stderr == "error: [Errno 28] No space left on device\n"
