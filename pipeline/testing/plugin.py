"""The pytest plug-in. It imports av and pyopencl only for tests that use its fixtures."""

from collections.abc import Callable
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("vidkernel").addoption(
        "--vidkernel-update",
        action="store_true",
        help="rewrite the golden hash files that tests check with vidkernel_golden",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "vidkernel_device" in metafunc.fixturenames:
        from ..devices.opencl.listing import list_devices
        from ..devices.opencl.selection import working

        found = list(working(list_devices()))
        names = [f"{device.kind}{device.index}" for device in found]
        devices = [str(device.index) for device in found]
        metafunc.parametrize("vidkernel_device", devices, ids=names, indirect=True)


@pytest.fixture
def vidkernel_device(request: pytest.FixtureRequest) -> str:
    """Runs the test once for each working OpenCL device. Pass it as `device=`."""
    return str(request.param)


@pytest.fixture
def vidkernel_golden(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Callable[..., None]:
    """`vidkernel_golden(frames, path, times=False)` checks frames against a framemd5 file. A
    relative path starts at the test's own folder. Given a video file for `frames`, it also checks
    its times, tags and sound."""
    from .golden import assert_matches_golden, golden_text, update_golden

    def check(frames: Any, path: str, times: bool = False) -> None:
        __tracebackhide__ = True
        golden = request.path.parent / path
        if not request.config.getoption("--vidkernel-update"):
            assert_matches_golden(frames, golden, times)
            return
        own = tmp_path_factory.getbasetemp()
        shared = own.parent if hasattr(request.config, "workerinput") else own  # under xdist
        update_golden(
            golden_text(frames, times), golden, request.node.nodeid, shared / "vidkernel-golden"
        )

    return check
