"""Has devices proved in a child process, remembers passes, and says how to fix failures."""

import contextlib
import functools
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .devices import Device
from .runtime import cache_path, kernel_file

_IMAGE_CHECKS = ["3D image", "2D image", "2D array image", "1D array image", "1D buffer image"]
_FULL_CHECKS = ["widest 2D image", "widest 3D image"]
_PATIENCE_SECONDS = 120


class Outcome(NamedTuple):
    check: str
    status: str  # "passed", "failed" or "skipped"
    detail: str | None = None
    fix: str | None = None


def examine(device: Device, full: bool) -> list[Outcome]:
    needing_images = ["flip on images", *_IMAGE_CHECKS, *(_FULL_CHECKS if full else [])]
    if device.has_images:
        return _prove(device, ["flip on buffers", *needing_images])
    skipped = [Outcome(check, "skipped", "the device has no images") for check in needing_images]
    return _prove(device, ["flip on buffers"]) + skipped


@functools.cache
def flip_failure(device: Device, memory: str) -> Outcome | None:
    """Only passes are remembered on disk, so that a repair takes effect at once."""
    check = f"flip on {memory}s"
    if _record(device, check).exists():
        return None
    [outcome] = _prove(device, [check])
    return None if outcome.status == "passed" else outcome


def fix_for(device: Device | None, problem: str = "") -> str:
    if device and device.kind != "cpu":
        return "reinstall or update the device's driver; until then, use --device cpu"
    is_pocl = device is None or device.is_pocl
    if is_pocl and "target CPU" not in problem and device and not _linker():
        return "install a linker: sudo apt install build-essential"
    cache = os.environ.get("POCL_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME") or "~"
    if device is None and not os.access(os.path.expanduser(cache), os.W_OK):
        return 'give PoCL a cache it can write to: export POCL_CACHE_DIR="$(mktemp -d)"'
    if is_pocl and platform.machine().lower() in ("x86_64", "amd64"):
        return "install Intel's CPU runtime: pip install intel-opencl-rt intel-cmplr-lib-rt"
    return "install the system's PoCL: sudo apt install pocl-opencl-icd"


def _linker() -> str | None:
    return shutil.which("ld")


def _record(device: Device, check: str) -> Path:
    code = kernel_file("plane.h") + kernel_file("remap.cl")
    identity = device.name, device.platform, device.driver, sys.prefix, _linker()
    return cache_path("passed", check, code, *identity)


def _prove(device: Device, checks: Sequence[str]) -> list[Outcome]:
    problems: dict[str, str | None] = {}
    while remaining := [check for check in checks if check not in problems]:
        problems |= _run_child(device, remaining)
    outcomes = []
    for check in checks:
        problem, record = problems[check], _record(device, check)
        with contextlib.suppress(OSError):  # without a cache, the check just runs each time
            record.unlink(missing_ok=True)
            if problem is None and check.startswith("flip"):
                record.parent.mkdir(parents=True, exist_ok=True)
                record.touch()
        outcomes.append(
            Outcome(check, "failed", problem, fix_for(device, problem))
            if problem
            else Outcome(check, "passed")
        )
    return outcomes


def _run_child(device: Device, checks: Sequence[str]) -> dict[str, str | None]:
    """The results up to and including the check that the child died in, if it did."""
    command = [sys.executable, "-P", "-m", f"{__package__}.selftest", str(device.index), *checks]
    # A warm cache would hide a missing linker.
    with tempfile.TemporaryDirectory(prefix="vidkernel-") as cold_cache:
        paths = {
            "POCL_CACHE_DIR": cold_cache,
            "VIDKERNEL_CACHE": cold_cache,
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        }
        try:
            child = subprocess.run(
                command, env=os.environ | paths, stdin=subprocess.DEVNULL, capture_output=True,
                text=True, errors="replace", timeout=_PATIENCE_SECONDS,
            )  # fmt: skip
        except subprocess.TimeoutExpired:
            return dict.fromkeys(checks, f"no answer in {_PATIENCE_SECONDS} seconds")
    answers = [json.loads(line) for line in child.stdout.splitlines() if line.startswith('{"check')]
    problems = {answer["check"]: answer["problem"] for answer in answers}
    if len(problems) < len(checks):
        last_words = "".join(child.stderr.strip().splitlines()[-1:])
        problems[checks[len(problems)]] = f"the runtime crashed ({child.returncode}) {last_words}"
    return problems
