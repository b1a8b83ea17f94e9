"""Picks the device that `--device` means."""

import re

from ..errors import Error, UsageError
from .devices import Device, list_devices
from .health import fix_for, flip_failure

# Batch workers each set their own number, and so start their search at different GPUs.
worker_number = 0


class NoWorkingDeviceError(Error):
    """The message names the fix."""


def choose(wanted: str, memory: str = "auto") -> Device:
    """The best match that has passed the flip check."""
    candidates = _ranked(_matches(wanted))
    if not candidates:
        kind = "" if wanted == "auto" else f" {wanted.upper()}"
        fix = "install its driver, or use --device cpu" if wanted == "gpu" else fix_for(None)
        raise NoWorkingDeviceError(f"no OpenCL{kind} device was found. To fix it, {fix}")
    failures = []
    for device in candidates:
        kind = memory if memory != "auto" and device.has_images else device.usual_memory
        if not (failure := flip_failure(device, kind)):
            return device
        failures.append(
            f"{device.name} failed its check ({failure.detail}). To fix it, {failure.fix}"
        )
    raise NoWorkingDeviceError(failures[0])


def _matches(wanted: str) -> list[Device]:
    devices = list_devices()
    if wanted in ("auto", "gpu", "cpu"):
        return [device for device in devices if wanted in ("auto", device.kind)]
    if wanted.isdecimal():
        found = [device for device in devices if str(device.index) == wanted]
    else:
        found = [d for d in devices if wanted.lower() in f"{d.name} {d.platform}".lower()]
    if not found:
        names = "".join(f", {device.index} ({device.name})" for device in devices)
        raise UsageError(f"unknown device {wanted!r}; choose from auto, gpu, cpu, numpy{names}")
    return found


def _ranked(devices: list[Device]) -> list[Device]:
    """GPUs first, those with memory of their own ahead. Then vendors' runtimes, then PoCLs."""

    def rank(device: Device) -> tuple[bool, bool, bool, list[int]]:
        is_pocl = device.is_pocl
        newest_first = [-int(part) for part in re.findall(r"\d+", device.driver)[:2]]
        return device.kind != "gpu", device.shares_host_memory, is_pocl, newest_first * is_pocl

    ranked = sorted(devices, key=rank)
    equals = sum(device.kind == "gpu" and rank(device) == rank(ranked[0]) for device in ranked)
    turn = worker_number % max(equals, 1)
    return ranked[turn:equals] + ranked[:turn] + ranked[equals:]
