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
    STATE,
    content,
    make_input,
    write_clip,
)

from vidkernel import Apply, batch, transcode
from vidkernel.engine.segment_file import read_packets, read_summary
from vidkernel.filters.parser import parse_chain
from vidkernel.testing.golden import assert_matches_golden, golden_text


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


# As release 0eed898 gave them. If one changed, an upgrade would disown unfinished jobs.
FINGERPRINTS = {
    "null": "Orient(value=Orientation(transpose=False, hflip=False, vflip=False))",
    "vflip": "VFlip()",
    "hflip": "HFlip()",
    "rotate=90": "Rotate(degrees='90')",
    "transpose=1": "Transpose(dir='1')",
    "crop=8:6:2:4": "Crop(w='8', h='6', x='2', y='4', keep_aspect=0, exact=0)",
    "pad=16:16:2:2:red": "Pad(w='16', h='16', x='2', y='2', color='red', aspect='0')",
    "scale=4:-2:flags=bilinear": "Scale(w='4', h='-2', flags='bilinear', size=None, force_original_aspect_ratio='disable', force_divisible_by=1)",
    "format=gray": "Format(pix_fmts='gray')",
    "negate": "Negate()",
    "hwupload": "Orient(value=Orientation(transpose=False, hflip=False, vflip=False))",
    "hwdownload": "Orient(value=Orientation(transpose=False, hflip=False, vflip=False))",
    "setparams=range=pc": "SetParams(field_mode='auto', range='pc', color_primaries='auto', color_trc='auto', colorspace='auto', chroma_location='auto')",
    "tonemap=hable": "Tonemap(curve='hable', peak=None)",
    "lut3d=a.cube": "Lut3d(cube=Cube(digest='33ed59cdeb8c55a63729c5b2268c26891449d6c1ee7385349a1c4006035f1629'))",
    "program_opencl=a.cl:k": "ProgramOpenCL(kernel=CustomKernel(code='kernel void k(write_only image2d_t a, uint i, read_only image2d_t b) {}', name='k', arguments=(Argument(name='dst', type='image out', value=None), Argument(name='index', type='uint', value=None), Argument(name='src0', type='image in', value=None)), ffmpeg_contract=True), size=None)",
    "kernel=b.cl:n=t/2": "Kernel(kernel=CustomKernel(code='kernel void k(write_only image2d_t a, image2d_t b, image2d_t previous, float n    ) {}', name='k', arguments=(Argument(name='a', type='image out', value=None), Argument(name='b', type='image in', value=None), Argument(name='previous', type='image in', value=None), Argument(name='n', type='float', value=None)), ffmpeg_contract=False)) n=t/2 previous",
    "vflip=enable=gt(t\\,1)": "VFlip() if gt(t,1)",
    "unsharp=3:3": "unsharp=3:3",
    "split[a][b];[a][b]hstack": "[('split=', (), ('a', 'b'), True), ('hstack=', ('a', 'b'), (), False)]",
}


@pytest.mark.parametrize("chain", FINGERPRINTS)
def test_a_filters_fingerprint_is_as_released(chain):
    Path("a.cube").write_bytes(b"LUT_3D_SIZE 2\n" + b"0 0.5 1\n" * 8)
    Path("a.cl").write_text(
        "kernel void k(write_only image2d_t a, uint i, read_only image2d_t b) {}"
    )
    Path("b.cl").write_text(
        "kernel void k(write_only image2d_t a, image2d_t b, image2d_t previous, float n = 1) {}"
    )
    assert [each.fingerprint for each in parse_chain(chain)] == [FINGERPRINTS[chain]]


def unchanged(image):
    return image


def test_a_functions_fingerprint_is_as_released():
    assert (
        Apply(unchanged).fingerprint
        == "python c988805548f1cad4753750e057f83b5f610ea7eb4a2aced7e9f0f87a826c23db rgb24 None"
    )


def make_counting_clip():
    planes = np.arange(24, dtype=np.uint8).reshape(6, 4)
    frames = [av.VideoFrame.from_ndarray(planes + number, "yuv420p") for number in range(4)]
    write_clip("in.nut", frames, "rawvideo", rate=2)


@pytest.mark.parametrize(
    ("start", "input_digest"),
    [
        (None, "562b4d5654f6e28378d75faa462ab237ca49ec2b32d5fad7cd3428464c9bd13d"),
        (0.5, "a067865f34b1500368216ee70a91a0eccf10747a4747fc2712c46fdc7851b815"),
    ],
)
def test_a_jobs_manifest_is_as_released(start, input_digest):
    def stop(done, _):
        if done >= 2:
            raise SystemExit

    make_counting_clip()
    options = {"resume": True, "device": "numpy", "codec": "ffv1", "segment_seconds": 0.5}
    with pytest.raises(SystemExit):
        transcode("in.nut", "out.mkv", "vflip", start=start, progress=stop, **options)
    identity = {
        "input": input_digest,
        "chain or its kernels": "dce4b2490260a7fe28d120cd83727fc6cffc0d72d3b6320bbeddcb0df390bccb",
        "settings": "0366367bc3eaf1b0ec4dfd8964f599f27944de43442b04aab2cd9371b42509b9",
        "version of av": av.__version__,
    }
    assert json.loads((STATE / "manifest.json").read_text()) == {"version": 1, **identity}
    job = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
    assert (STATE / f"{job}-000000000-1.segment").exists()


GOLDEN_FILE = """\
#format: frame checksums
#version: 2
#hash: MD5
#tb 0: 1/25
#media_type 0: video
#codec_id 0: rawvideo
#dimensions 0: 4x4
#sar 0: 1/1
#stream#, dts,        pts, duration,     size, hash
0,          0,          0,       12,       24, 8bd9c8efbbac58748951ca5a45cfd386
0,         12,         12,       12,       24, 147e88065f0c9f17a7ae174877e6c233
0,         25,         25,       12,       24, 6e606bb4a0425c888bb4f9de5801ec30
0,         38,         38,       12,       24, 110725a9fc7d83a7a27c31b2b0b6a513
#vidkernel version: 1
#vidkernel time of frame 0: 0.000 s for 0.500 s
#vidkernel time of frame 1: 0.500 s for 0.500 s
#vidkernel time of frame 2: 1.000 s for 0.500 s
#vidkernel time of frame 3: 1.500 s for 0.500 s
#vidkernel aspect ratio: 1
#vidkernel range: limited
#vidkernel first field: none
#vidkernel matrix: unknown
#vidkernel primaries: unknown
#vidkernel transfer: unknown
"""


def test_a_whole_files_golden_file_is_as_released():
    make_counting_clip()
    Path("a.framemd5").write_text(GOLDEN_FILE)
    assert_matches_golden("in.nut", Path("a.framemd5"), times=False)
    assert golden_text("in.nut", times=False) == GOLDEN_FILE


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
