"""The commands that list and prove devices."""

import textwrap
from typing import Annotated, Any

import typer

from ..errors import UsageError
from .flags import Json
from .terminal import FAILED, running, say, say_json


def devices(as_json: Json = False) -> None:
    """List the OpenCL devices, and mark the one that is used by default."""
    with running():
        from ..devices.opencl.listing import list_devices
        from ..devices.opencl.selection import best_device

        chosen = best_device()
        found = [device.describe() | {"auto": device == chosen} for device in list_devices()]
    if as_json:
        say_json(found)
        return
    platform = None
    for device in found:
        if platform != (platform := f"{device['platform']}: {device['platform_version']}"):
            say(platform)
        say(_description(device))
    if not chosen:
        say("No device works, so built-in filters run on NumPy. 'vidkernel doctor' has the fix.")


def _description(device: dict[str, Any]) -> str:
    width, height = device["max_image_size"]
    images = f"up to {width}x{height}: {', '.join(device['image_formats'])}"
    facts = {
        "version": f"{device['version']}, driver {device['driver']}",
        "memory": f"{device['memory_bytes'] >> 20} MiB, {device['max_allocation_bytes'] >> 20} MiB "
        f"at once{', shared with the host' * device['shares_host_memory']}",
        "work-group": f"up to {device['max_work_group']} items",
        "images": images if device["images"] else "none",
        "SPIR-V": "yes" if device["spirv"] else "no",
        "extensions": " ".join(device["extensions"]),
    }
    lines = [
        f"  {device['index']}: {device['name']} ({device['type']}){'  <- auto' * device['auto']}"
    ]
    for name, fact in facts.items():
        lines += textwrap.wrap(
            fact, 100, initial_indent=f"     {name:12}", subsequent_indent=" " * 17
        )
    return "\n".join(lines)


def doctor(
    full: Annotated[bool, typer.Option("--full", help="Also try the widest images.")] = False,
    as_json: Json = False,
    wanted: Annotated[
        str | None,
        typer.Option("--device", metavar="WHICH", help="Only gpu, cpu, or an index or name."),
    ] = None,
) -> None:
    """Prove each device, and say how to fix those that fail. Exits with 1 if none is sound."""
    reports, is_any_sound = [], False
    with running():
        from ..devices.opencl.advice import fix_for
        from ..devices.opencl.doctor import examine
        from ..devices.opencl.listing import list_devices
        from ..devices.opencl.selection import candidates

        if wanted == "numpy":
            raise UsageError("numpy is no OpenCL device, and needs no proof")
        for device in list_devices() if wanted is None else candidates(wanted):
            if not as_json:
                say(f"{device.index}: {device.name} ({device.platform} {device.driver})")
            checks = []
            for outcome in examine(device, full):
                checks.append(outcome._asdict())
                if not as_json:
                    detail = f": {outcome.detail}" if outcome.detail else ""
                    fix = f"\n           To fix it, {outcome.fix}" if outcome.fix else ""
                    say(f"  {outcome.status:8} {outcome.check}{detail}{fix}")
            is_sound = all(check["status"] != "failed" for check in checks)
            is_any_sound |= is_sound
            reports.append(
                {"index": device.index, "name": device.name, "ok": is_sound, "checks": checks}
            )
        fix_all = None if reports else fix_for(None)
    if as_json:
        say_json({"ok": is_any_sound, "devices": reports, "fix": fix_all})
    elif fix_all:
        say(f"No OpenCL device was found. To fix it, {fix_all}")
    raise typer.Exit(0 if is_any_sound else FAILED)
