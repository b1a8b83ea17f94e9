"""The examples, and the code in the manual, are run."""

import ctypes.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import missing
from helpers import ROOT, SAMPLE, decoded, filtered, lowest_psnr, run

from vidkernel.filters.registry import built_in, built_in_names


def example(name, *arguments):
    command = [sys.executable, "-W", "error::DeprecationWarning", ROOT / "examples" / name]
    return subprocess.run(
        [*command, *arguments], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


def blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def test_pyav_loop():
    example("pyav_loop.py", SAMPLE, "out.mp4")
    for actual, frame in zip(decoded("out.mp4"), decoded(SAMPLE), strict=True):
        assert lowest_psnr(actual, filtered(frame, "transpose=1")) > 35


def test_numpy_augmentation():
    lines = example("numpy_augmentation.py").splitlines()
    assert all("(224, 224, 3) uint8" in line for line in lines)
    assert len({line.split(":")[1] for line in lines}) == 4


def test_own_opencl_kernel():
    assert example("own_opencl_kernel.py") == "first column: [208, 209, 210, 211]\n"


def test_opengl_buffer():
    if not (ctypes.util.find_library("EGL") and ctypes.util.find_library("GL")):
        missing("Mesa's EGL")
    assert example("opengl_buffer.py", SAMPLE).count("True") == 3


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_guides_code(page):
    shutil.copy(SAMPLE, "in.mp4")
    Path("guide.py").write_text("\n".join(blocks(page, "python")))
    subprocess.run([sys.executable, "-W", "error::DeprecationWarning", "guide.py"], check=True)
    assert len(decoded("out.mp4")) == 50


def test_the_kernel_tutorial(pytester):
    page = "docs/kernel-tutorial.md"
    shutil.copy(SAMPLE, "in.mp4")
    commands = [
        line.split()[1:]
        for block in blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith("vidkernel preview")
    ]
    for source, command in zip(blocks(page, "c"), commands, strict=True):
        Path("vignette.cl").write_text(source)
        assert run(*command).returncode == 0
    pytester.makepyfile(test_vignette=blocks(page, "python")[0])
    pytester.runpytest_subprocess("--vidkernel-update").assert_outcomes(passed=2)
    Path("vignette.cl").write_text(source.replace("0.5f", "0.6f"))
    pytester.runpytest_subprocess().assert_outcomes(passed=1, failed=1)


def test_the_testing_pages_code(pytester):
    pytester.makepyfile(test_page=blocks("docs/testing.md", "python")[0])
    result = pytester.runpytest_subprocess("--vidkernel-update")
    assert result.ret == 0
    assert result.parseoutcomes()["passed"] >= 3


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_table_of_filters_is_the_registrys():
    page = (ROOT / "docs/filters.md").read_text("utf-8")
    rows = "".join(f"| `{name}` | {built_in(name).summary} |\n" for name in built_in_names())
    assert f"|---|---|\n{rows}\n" in page, f"docs/filters.md should have:\n{rows}"
