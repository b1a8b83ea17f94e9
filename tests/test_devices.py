"""Listing, choosing and proving devices, also when runtimes are broken or absent."""

import dataclasses
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import DEVICES
from helpers import assert_moved, decoded, noise, noise_clip, run

import vidkernel
from vidkernel import Stage
from vidkernel.opencl import health, selection, selftest
from vidkernel.opencl.devices import list_devices
from vidkernel.opencl.runtime import open_runtime

pytestmark = pytest.mark.skipif(not DEVICES, reason="no OpenCL device")


@pytest.fixture
def nothing_remembered(monkeypatch):
    monkeypatch.setenv("VIDKERNEL_CACHE", os.path.abspath("cache"))
    health.flip_failure.cache_clear()
    yield
    health.flip_failure.cache_clear()


def test_devices_are_listed_once_with_one_marked():
    listed = json.loads(run("devices", "--json").stdout)
    assert [device["index"] for device in listed] == list(range(len(list_devices())))
    [chosen] = [device for device in listed if device["auto"]]
    assert chosen["type"] == "gpu" or all(device["type"] != "gpu" for device in listed)
    assert "RGBA UNSIGNED_INT32" in chosen["image_formats"]
    assert run("devices").stdout.count("<- auto") == 1


def test_doctor_runs_every_check():
    report = json.loads(run("doctor", "--full", "--json").stdout)
    for device in DEVICES:
        checks = report["devices"][device.index]["checks"]
        assert len(checks) == 9
        for check in checks:
            # Debian 12's PoCL really does crash when it fills a 1D buffer image.
            is_known = check["check"] == "1D buffer image" and device.driver.startswith("3.1")
            assert check["status"] == "passed" or (is_known and "install" in check["fix"])


def test_the_checks_can_fail(monkeypatch):
    runtime = open_runtime(DEVICES[0])
    monkeypatch.setitem(selftest._KINDS, "2D", (*selftest._KINDS["2D"][:2], [2.25, 1.75]))
    with pytest.raises(vidkernel.Error, match=r"gave \[1.75, 1.25\]"):
        selftest.check_image("2D", False, runtime)
    monkeypatch.setattr("vidkernel.picture.reference.run", lambda plan, sources: sources)
    with pytest.raises(vidkernel.Error, match="wrong bytes"):
        selftest.check_flip("buffer", runtime)


def test_a_device_without_images_skips_their_checks_and_uses_buffers(monkeypatch):
    device = dataclasses.replace(DEVICES[0], has_images=False)
    statuses = [outcome.status for outcome in health.examine(device, full=False)]
    assert statuses == ["passed"] + ["skipped"] * 6
    monkeypatch.setattr(selection, "list_devices", lambda: [device])
    with Stage() as stage:
        assert_moved(stage.process(frame := noise(20, 10)), frame, lambda plane: plane[::-1])
        assert stage.memory == "buffer"
    with pytest.raises(vidkernel.Error, match="no images"):
        Stage(memory="image")


@pytest.mark.usefixtures("nothing_remembered")
def test_a_pass_is_remembered(monkeypatch):
    assert health.flip_failure(DEVICES[0], "buffer") is None
    health.flip_failure.cache_clear()
    monkeypatch.setattr(subprocess, "run", None)
    assert health.flip_failure(DEVICES[0], "buffer") is None


@pytest.mark.usefixtures("nothing_remembered")
def test_with_only_crashing_runtimes_auto_runs_on_numpy_and_names_the_fix(monkeypatch):
    Path("crash").write_text("#!/bin/sh\nkill -ABRT $$\n")
    Path("crash").chmod(0o755)
    monkeypatch.setattr("sys.executable", os.path.abspath("crash"))
    [frame] = noise_clip("in.mkv", 1)
    report = vidkernel.transcode("in.mkv", "out.mkv")
    assert report.device == "numpy"
    assert "crashed" in report.warnings[0]
    assert "install" in report.warnings[0]
    assert_moved(decoded("out.mkv")[0], frame, lambda plane: plane[::-1])
    with pytest.raises(vidkernel.Error, match="failed its check"):
        Stage(device=DEVICES[0].index)


def test_the_pip_pocl_without_a_linker_is_caught():
    pocl = [device for device in DEVICES if device.driver.startswith("3.0")]
    if not pocl:
        pytest.skip("PoCL's wheel is not in use")
    noise_clip("in.mkv", 1)
    result = run(
        "transcode", "in.mkv", "out.mkv", "--device", pocl[0].index, env=os.environ | {"PATH": ""}
    )
    assert result.returncode == 1
    assert "install a linker" in result.stderr


def test_with_no_device_at_all(monkeypatch, caplog):
    monkeypatch.setattr(selection, "list_devices", tuple)
    assert Stage().device == "numpy"
    assert "no OpenCL device was found. To fix it" in caplog.text


def test_gpus_come_first_and_workers_spread_over_them(monkeypatch):
    cpu = dataclasses.replace(DEVICES[0], kind="cpu", index=0, shares_host_memory=True)
    gpus = [dataclasses.replace(cpu, kind="gpu", index=n, shares_host_memory=False) for n in (1, 2)]
    monkeypatch.setattr(selection, "list_devices", lambda: [cpu, *gpus])
    monkeypatch.setattr(selection, "flip_failure", lambda *_: None)
    chosen = []
    for number in range(4):
        monkeypatch.setattr(selection, "worker_number", number)
        chosen.append(selection.choose("auto").index)
    assert chosen == [1, 2, 1, 2]


def test_start_up_is_thread_safe_and_programs_are_built_once():
    def start(_):
        runtime = open_runtime(DEVICES[0])
        return runtime.kernel("kernel void k() {}", "k").program.int_ptr

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(start, range(16)))) == 1
