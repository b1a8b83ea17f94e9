"""What version 1 of the resume state holds must stay readable. See docs/formats.md."""

import hashlib
import struct
from fractions import Fraction
from pathlib import Path

from vidkernel import Kernel
from vidkernel.filters.parser import parse_chain
from vidkernel.jobs.segment_file import read_packets, read_summary
from vidkernel.jobs.state import digest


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
