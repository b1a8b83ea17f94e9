"""Matrices, fields and shapes are read as a player reads them."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import (
    X264,
    clean,
    decoded,
    ffmpeg,
    lowest_psnr,
    noise_clip,
    pattern,
    pixels,
    probe,
    write_clip,
)

import vidkernel
from vidkernel import Stage, transcode

ORANGE = (192, 48, 32)
IN_BT709, IN_BT601 = (82, 107, 192), (93, 100, 192)


def flat(width, height, values, format="yuv420p", matrix=2):
    frame = av.VideoFrame(width, height, format)
    for plane, value in zip(pixels(frame), values, strict=True):
        plane[:] = value
    frame.colorspace, frame.pts, frame.time_base = matrix, 0, Fraction(1, 25)
    return frame


def corner(frame):
    return np.concatenate([plane[0, 0] for plane in pixels(frame)]).astype(int)


@pytest.mark.parametrize(
    "chain", ["format=rgb24", "scale=640:360,format=rgb24", "rotate=90,format=rgb24"]
)
@pytest.mark.parametrize(("size", "values"), [((1280, 720), IN_BT709), ((720, 576), IN_BT601)])
def test_untagged_yuv_is_read_by_its_size(size, values, chain, caplog):
    result = Stage(chain, "numpy").process(flat(*size, values))
    assert np.abs(corner(result) - ORANGE).max() <= 1
    assert "no matrix tag" in caplog.text


def test_the_guess_can_be_overridden():
    result = Stage("setparams=colorspace=smpte170m,format=rgb24", "numpy").process(
        flat(1280, 720, IN_BT601)
    )
    assert np.abs(corner(result) - ORANGE).max() <= 1


@pytest.mark.parametrize(
    ("chain", "tag"),
    [
        ("scale=640:360", "bt709"),
        ("scale=640:360:flags=area", "bt709"),
        ("vflip", "unknown"),
        ("curves", "unknown"),
    ],
)
def test_a_picture_is_tagged_when_its_size_would_change_the_guess(chain, tag):
    write_clip("in.mkv", [flat(1280, 720, IN_BT709)])
    transcode("in.mkv", "out.mp4", chain, preset="ultrafast")
    assert probe("out.mp4", "colorspace") == [{"bt709": 1, "unknown": 2}[tag]]
    assert np.abs(corner(decoded("out.mp4")[0]) - IN_BT709).max() <= 2


@pytest.mark.parametrize("matrix", [1, 9])
def test_a_trip_through_rgb_returns_to_the_sources_matrix(matrix):
    result = Stage("format=rgb48le,format=yuv420p", "numpy").process(
        flat(16, 16, IN_BT709, matrix=matrix)
    )
    assert (result.colorspace, *corner(result)) == (matrix, *IN_BT709)


def test_ycgco_is_converted_and_ictcp_is_refused():
    stage = Stage("format=rgb24", "numpy")
    # Y = (R + 2G + B) / 4, Cg = (2G - R - B) / 4 and Co = (R - B) / 2, all times 219 / 255.
    assert np.abs(corner(stage.process(flat(16, 16, (85, 101, 197), matrix=8))) - ORANGE).max() <= 1
    with pytest.raises(vidkernel.Error, match="ICtCp"):
        stage.process(flat(16, 16, IN_BT709, matrix=14))
    assert Stage("pad=32:32", "numpy").process(flat(16, 16, IN_BT709, matrix=14)).colorspace == 14


@pytest.mark.parametrize(("format", "red"), [("rgb555le", 0x7C00), ("rgb565le", 0xF800)])
def test_packed_bits_become_rgb24(format, red):
    result = Stage("format=rgb24", "numpy").process(flat(8, 8, [[red & 255, red >> 8]], format))
    assert (result.format.name, *corner(result)) == ("rgb24", 255, 0, 0)


@pytest.mark.parametrize(
    "chain", ["format=yuv422p", "format=yuv444p,format=yuv420p", "vflip,format=yuv422p"]
)
def test_interlaced_chroma_is_converted_field_by_field(anywhere, chain):
    ffmpeg(
        f"{pattern(0.1)} -vf \"format=yuv420p,geq=128:'40+180*mod(Y,2)':128:i=n,setfield=tff\" -c:v ffv1 in.mkv"
    )
    clean("in.mkv", "out.mkv", chain, **anywhere)
    rows = pixels(decoded("out.mkv")[0])[1][:, 3, 0].tolist()
    assert rows == ([220, 40] if "vflip" in chain else [40, 220]) * (len(rows) // 2)


@pytest.mark.parametrize("made", [f"{X264} -f h264", "-c:v mpeg2video -bf 2 -f mpeg2video"])
def test_each_part_keeps_its_shape_when_the_aspect_ratio_changes(made):
    white = "-f lavfi -i color=white:64x48:r=25:d=0.4"
    Path("in.bin").write_bytes(
        b"".join(ffmpeg(f"{white} -aspect {shape} {made} -") for shape in ("4:3", "16:9", "4:3"))
    )
    Path("in.bin").rename(name := "in.h264" if "264" in made else "in.m2v")
    [loss] = transcode(name, "out.mkv", "vflip", codec="ffv1").losses
    assert "aspect ratio changes" in loss
    heights = [int((pixels(frame)[0][:, 32] > 128).sum()) for frame in decoded("out.mkv")]
    assert heights == [48] * 10 + [36] * 10 + [48] * 10


def test_the_best_crf_is_better_than_the_default_with_svt_av1():
    frames = noise_clip("in.mkv", 2, 64, 64)
    scores = [
        lowest_psnr(
            decoded(transcode("in.mkv", f"{crf}.mkv", "null", codec="av1", crf=crf).output)[0],
            frames[0],
        )
        for crf in (0, None)
    ]
    assert scores[0] > scores[1]
