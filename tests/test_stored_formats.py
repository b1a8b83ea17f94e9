"""What version 1 of the resume state holds must stay readable. See docs/formats.md."""

import hashlib
import json
import os
import struct
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import (
    LOSSLESS,
    ROOT,
    content,
    make_input,
)

from vidkernel import Kernel, batch, transcode
from vidkernel.filters.parser import parse_chain
from vidkernel.jobs.segment_file import read_packets, read_summary
from vidkernel.jobs.state import digest
from vidkernel.testing.golden import assert_matches_golden


def test_a_segment_of_version_1():
    summary = b'{"packet_times": [7]}'
    packet = (
        struct.pack("<qqI?B", 7, 2, 3, True, 1)
        + b"abc"
        + struct.pack("<32sI", b"palette", 2)
        + b"xy"
    )
    body = b"vidkernel segment 1\n" + packet + summary
    path = Path("a.segment")
    path.write_bytes(body + struct.pack("<Q", len(summary)) + hashlib.sha256(body).digest())
    assert read_summary(path) == {"packet_times": [7]}
    [read] = read_packets(path, 1, Fraction(1, 25))
    assert (read.pts, read.duration, read.is_keyframe, bytes(read)) == (7, 2, True, b"abc")
    assert bytes(read.get_sidedata("palette")) == b"xy"


def test_a_chains_digest_does_not_move():
    """If it did, an upgrade would disown every unfinished job."""
    kernel = Kernel.from_source("kernel void k(write_only image2d_t a, image2d_t b, int n = 1) {}")
    chain = "null,vflip,hflip,rotate=90,transpose=1,crop=8:8,pad=16:16,scale=4:4,format=gray"
    assert digest([each.fingerprint for each in parse_chain([chain, kernel])]).startswith(
        "b370fce7ea6740e3"
    )


HALF_A_JOB = """
import sys, vidkernel
assert "release" in vidkernel.__file__
def stop(done, _):
    if done > 60:
        raise SystemExit
vidkernel.transcode("in.mp4", "out.mkv", sys.argv[1], resume=True, progress=stop, device="numpy", codec="ffv1", segment_seconds=1)
"""


@pytest.mark.parametrize("release", ["c9331c5", "0eed898"])
def test_a_job_half_done_by_a_release_resumes(release):
    command = ["git", "-C", ROOT, "archive", "--prefix=vidkernel/", f"{release}:pipeline"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the project's history")
    Path("release").mkdir()
    subprocess.run(["tar", "-x", "-C", "release"], input=archive.stdout, check=True)
    make_input()
    chain = "null,rotate=90,crop=40:60,pad=48:64:2:2:red,scale=32:-2,format=yuv444p|gray"
    paths = [os.path.abspath("release"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    subprocess.run([sys.executable, "-c", HALF_A_JOB, chain], env=environment, check=True)
    report = transcode("in.mp4", "out.mkv", chain, resume=True, **LOSSLESS)
    assert 0 < report.segments_reused < report.segments
    transcode("in.mp4", "plain.mkv", chain, **LOSSLESS)
    assert content("out.mkv") == content("plain.mkv")


def test_a_golden_file_with_facts_of_version_1():
    frame = av.VideoFrame.from_ndarray(np.zeros((2, 2), np.uint8), "gray")
    frame.pts, frame.duration, frame.time_base = 2, 1, Fraction(1, 25)
    path = Path("a.framemd5")
    path.write_text(
        f"#version: 2\n#hash: MD5\n0, 2, 2, 1, 4, {hashlib.md5(bytes(4)).hexdigest()}\n"
        "#vidkernel version: 1\n#vidkernel time of frame 0: 0.080 s for 0.040 s\n"
    )
    assert_matches_golden([frame], path, times=False)
    frame.pts = 3
    with pytest.raises(AssertionError, match=r"is 0\.120 s"):
        assert_matches_golden([frame], path, times=False)


def test_a_batchs_receipt_of_version_1():
    Path("out/.vidkernel-batch").mkdir(parents=True)
    Path("in.mkv").write_bytes(b"in")
    Path("out/in.mkv").write_bytes(b"out")
    receipt = {
        "version": 1,
        "job": hashlib.sha256(b'{"chain": ["VFlip()"], "crf": "20"}').hexdigest(),
        "files": [
            {"stamp": [], "sha256": hashlib.sha256(each).hexdigest()} for each in (b"in", b"out")
        ],
        "damage": ["a frame is lost"],
        "first_frames": [],
    }
    name = hashlib.sha256(b'"in.mkv"').hexdigest()[:32]
    Path(f"out/.vidkernel-batch/{name}.json").write_text(json.dumps(receipt))
    [item] = batch("in.mkv", "out", "vflip", crf=20)
    assert (item.status, item.damage) == ("damaged", ("a frame is lost",))
