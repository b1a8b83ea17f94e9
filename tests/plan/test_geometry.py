"""Crop, pad, scale and format, against FFmpeg's filters."""

import pickle

import numpy as np
import pytest
from helpers import (
    SAMPLE,
    SHARED,
    assert_same,
    decoded,
    filtered,
    lowest_psnr,
    noise,
    opened,
    pixels,
    samples,
)
from hypothesis import given
from hypothesis import strategies as st

import vidkernel
from vidkernel import Crop, Scale, Stage, VFlip

ACCURATE = "+accurate_rnd+full_chroma_int+bitexact"


def ours(frame, chain, **where):
    with Stage(chain.replace(";", r"\,"), **where) as stage:
        return stage.process(frame)


@pytest.fixture(scope="module")
def footage():
    real = SHARED / "clips" / "bigbuckbunny.mp4"
    with opened(real if real.exists() else SAMPLE) as container:
        return next(container.decode(video=0))


@pytest.mark.parametrize(
    "chain",
    [
        "crop=40:20",
        "crop=41:21:7:5",
        "crop=w=iw/2:h=ih/3:x=iw-ow:y=0",
        "crop=oh*2:15",
        "crop=min(iw;ih):min(iw;ih)",
        "crop=30:30:500:500",
        "crop=33:17:3:1:exact=1",
        "crop=out_w=in_w-10",
        "pad=200:100",
        "pad=201:101:-1:-1",
        "pad=iw+20:ih+10:7:3:red",
        "pad=width=2*iw:height=2*ih:x=(ow-iw)/2:y=(oh-ih)/2:color=0x3080c0",
        "pad=200:ih+1:9",
        "pad=ceil(iw/2)*2:ceil(ih/2)*2",
        "pad=iw+4:ih+4:-1:-1:aspect=1",
        "hflip,crop=50:30:4:2,pad=80:60:6:8:blue,transpose=1,pad=100:100:20:4:white,crop=70:90,vflip",
    ],
)
def test_crop_and_pad_equal_ffmpegs(anywhere, chain):
    for frame in (noise(150, 64), noise(77, 45), noise(64, 48, "yuv444p10le")):
        assert_same(ours(frame, chain, **anywhere), filtered(frame, chain))


@pytest.mark.parametrize(
    "format",
    ["nv12", "yuv422p", "rgb24", "bgra", "gray", "yuvj420p", "yuva420p", "p010le", "gbrp12le"],
)
@pytest.mark.parametrize("colour", ["black", "Orange@0.5", "#10e080"])
@pytest.mark.parametrize("matrix", [2, 1])
def test_pad_colours_equal_ffmpegs(format, colour, matrix):
    frame, chain = noise(32, 16, format), f"pad=48:32:8:8:{colour}"
    frame.colorspace = matrix if format[0] in "ynp" else 2
    assert_same(ours(frame, chain), filtered(frame, chain))


@given(
    st.lists(
        st.sampled_from(["hflip", "vflip", "transpose=1"])
        | st.builds("crop=iw-{0}:ih-{1}:{1}:{0}".format, st.integers(0, 9), st.integers(0, 9))
        | st.builds(
            "pad=iw+{0}+20:ih+22:{0}:{1}:0x{0:02}80{1:02}".format,
            st.integers(0, 20),
            st.integers(0, 20),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_any_run_of_moves_equals_ffmpegs(anywhere, links):
    frame, chain = noise(90, 70), ",".join(links)
    assert_same(ours(frame, chain, **anywhere), filtered(frame, chain))


def test_moves_merge_into_one_pass():
    chain = "hflip,crop=100:80,pad=160:120:-1:-1,transpose=1,pad=200:200"
    assert vidkernel.transcode(SAMPLE, "out.mp4", chain, preset="ultrafast").passes == 1


@pytest.mark.parametrize(
    "arguments",
    [
        "320:-1",
        "-2:101",
        "iw/3:ih/3",
        "w=200:h=-2",
        "100x50",
        "size=vga",
        "oh*a:90",
        "0:100",
        "w=-1:h=-1",
        "h=100",
        "300:300:force_original_aspect_ratio=decrease",
        "301:301:force_original_aspect_ratio=increase:force_divisible_by=4",
        "trunc(iw/7)*2:-4",
    ],
)
def test_scale_gives_ffmpegs_sizes(arguments):
    expected = filtered(noise(640, 362), f"scale={arguments}")
    with Stage(f"scale={arguments}", "numpy") as stage:
        assert stage.output_size(640, 362) == (expected.width, expected.height)


@pytest.mark.parametrize("method", ["neighbor", "bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("size", ["1920:1080", "852:480", "200:112", "333:777"])
def test_scale_is_within_45_db_of_swscale(footage, method, size):
    expected = filtered(
        footage, f"scale={size}:flags={method}{ACCURATE}:in_chroma_loc=left:out_chroma_loc=left"
    )
    assert lowest_psnr(ours(footage, f"scale={size}:flags={method}"), expected) >= 45


def test_shrinking_filters_out_fine_detail(anywhere):
    stripes = np.tile(np.array([0, 255], np.uint8), (64, 150))
    assert np.abs(ours(stripes, "scale=37:64", **anywhere)[:, 2:-2] - 127.5).max() < 4


def test_scale_respects_chroma_siting():
    frame = noise(64, 16)
    pixels(frame)[1][:] = (np.arange(32) * 8)[None, :, None]
    # Left-sited, new sample i lies at old luma 4i + 0.5, which is old chroma 2i + 0.25.
    row = pixels(ours(frame, "scale=32:16:flags=bilinear"))[1][0, 2:-2, 0]
    assert row.tolist() == [16 * i + 2 for i in range(2, 14)]


@pytest.mark.parametrize(
    ("format", "chain"),
    [
        ("yuv420p", "transpose=1,scale=45:170:flags=lanczos"),
        ("p010le", "scale=200:31"),
        ("rgb24", "scale=50:90,format=yuv420p10le"),
        ("nv12", "format=bgra"),
        ("gray", "format=yuva420p"),
        ("yuv444p16le", "scale=60:100:flags=lanczos,format=nv12"),
    ],
)
def test_devices_give_the_references_bytes(on_device, format, chain):
    frame = noise(147, 53, format)
    assert_same(ours(frame, chain, **on_device), ours(frame, chain, device="numpy"))


@pytest.mark.parametrize(
    "format", ["yuv444p", "yuv422p10le", "p010le", "gray", "yuvj420p", "rgb24", "bgra", "gbrp"]
)
def test_format_is_close_to_swscale(footage, format):
    scale = f"scale=flags=bicubic{ACCURATE}:in_chroma_loc=left:out_chroma_loc=left"
    guess = ":in_color_matrix=bt709" * (
        footage.width >= 1280 and format[0] in "rbg" and format != "gray"
    )
    there = filtered(footage, f"{scale}{guess},format={format}")
    assert lowest_psnr(ours(footage, f"format={format}"), there) >= 45
    if format[0] in "rbg" and format != "gray":
        back = filtered(there, f"{scale}:out_color_matrix=bt601,format=yuv420p")
        assert lowest_psnr(ours(there, "format=yuv420p"), back) >= 45


def test_more_depth_is_exact(anywhere):
    frame = noise(50, 20)
    deep = samples(ours(frame, "format=yuv420p10le", **anywhere))
    assert all((new == old * 4).all() for new, old in zip(deep, samples(frame), strict=True))


def test_palette_is_unpacked_for_scaling():
    frame = noise(16, 16, "pal8")
    result = ours(frame, "scale=32:32:flags=neighbor")
    palette = np.frombuffer(frame.planes[1], np.uint8).reshape(256, 4)
    np.testing.assert_array_equal(pixels(result)[0][::2, ::2], palette[pixels(frame)[0][..., 0]])


def test_operations_are_values():
    chain = [Crop(100, 60), VFlip(), Scale(50, -2)]
    assert pickle.loads(pickle.dumps(chain)) == chain
    vidkernel.transcode(SAMPLE, "out.mkv", chain, codec="ffv1")
    assert decoded("out.mkv")[0].height == 30


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ("vlfip", "did you mean 'vflip'"),
        ("vflip,", "empty filter"),
        ("vflip=1", "vflip: too many"),
        ("rotate=45", "90, 180 or 270"),
        ("transpose=9", "direction"),
        ("crop=999:10", "can't take"),
        ("crop=ww=3", "did you mean 'w'"),
        ("crop=iww:10", "did you mean 'iw'"),
        ("crop=10:10:q", "unknown variable 'q'"),
        ("scale=1/0:2", "can't work out"),
        ("scale=9^9^9:2", "can't work out"),
        ("scale=ow:oh", "can't work out"),
        ("scale=__import__(1):2", "unknown function"),
        ("scale=99999:2", "16384"),
        ("scale=2:2:flags=cubic", "did you mean 'bicubic'"),
        ("pad=10:10", "doesn't fit"),
        ("pad=99:99:color=blak", "did you mean 'black'"),
        ("format=yuv42p", "pixel format"),
    ],
)
def test_a_bad_chain_names_its_fault(chain, message):
    with pytest.raises(vidkernel.Error, match=message):
        ours(noise(64, 48), chain, device="numpy")
