"""Awkward kinds of input come through whole. Each is generated, and read back with PyAV."""

import struct
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition
from helpers import (
    ORIENTATIONS,
    SAMPLE,
    SHARED,
    assert_moved,
    assert_same,
    decoded,
    ffmpeg,
    filtered,
    lowest_psnr,
    matrix_of,
    noise_clip,
    opened,
    packets,
    pattern,
    pixels,
    side_data,
    times,
    tone,
)  # fmt: skip

import vidkernel
from vidkernel import transcode

pytestmark = pytest.mark.usefixtures("needs_ffmpeg")

X264 = "-c:v libx264 -pix_fmt yuv420p"
HDR = (
    "-c:v libx265 -pix_fmt yuv420p10le -color_trc smpte2084 -color_primaries bt2020 "
    "-colorspace bt2020nc -x265-params log-level=none:max-cll=1000,400:master-display="
    "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
)


def clean(*arguments, **options):
    report = transcode(*arguments, **options)
    assert (report.losses, report.damage) == ((), ())
    return report


def assert_flipped(source, output, floor=35):
    for actual, frame in zip(decoded(output), decoded(source), strict=True):
        assert lowest_psnr(actual, filtered(frame, "vflip")) > floor


def video_context(path):
    with opened(path) as container:
        next(container.decode(video=0))
        return container.streams.video[0].codec_context


def shown(path):
    """FFmpeg's words for the first frame."""
    av.logging.set_level(av.logging.INFO)
    try:
        with av.logging.Capture() as lines:
            filtered(decoded(path)[0], "showinfo")
    finally:
        av.logging.set_level(None)
    return "".join(line[2] for line in lines)


def make_many_tracks():
    Path("s.srt").write_text("1\n00:00:00,100 --> 00:00:00,900\nGrüß <i>dich</i>\n", "utf-8")
    Path("f.ttf").write_bytes(b"not really a font")
    Path("meta.txt").write_text(
        ";FFMETADATA1\ntitle=Trip\nSHOT_BY=unit 2\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=5\ntitle=one\n"
        "[CHAPTER]\nTIMEBASE=1/10\nSTART=5\nEND=10\ntitle=two\n"
    )
    ffmpeg(f"{pattern()} -frames:v 1 cover.jpg")
    ffmpeg(
        f"{pattern()} {tone()} -i s.srt -i meta.txt -map 0 -map 1 -map 2 -map 2 -map_metadata 3 {X264} "
        "-c:a aac -c:s:0 srt -c:s:1 ass -disposition:s:1 forced -metadata:s:a language=fra "
        "-attach f.ttf -metadata:s:t:0 mimetype=font/ttf "
        "-attach cover.jpg -metadata:s:t:1 mimetype=image/jpeg in.mkv"
    )


@pytest.mark.parametrize(
    ("matrix", "as_shown"),
    [
        ((0, 1, -1, 0), lambda a: np.rot90(a, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((0, 1, 1, 0), lambda a: a.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda a: a[::-1, ::-1].swapaxes(0, 1)),
    ],
)
def test_operations_apply_to_the_picture_as_shown(matrix, as_shown):
    [frame] = noise_clip("in.mov", 1, codec="libx264", options={"qp": "0"}, matrix=matrix)
    by_ffmpeg = ffmpeg("-i in.mov -f rawvideo -")
    assert by_ffmpeg.startswith(as_shown(pixels(frame)[0]).tobytes())
    assert clean("in.mov", "out.mp4", crf=0).passes == 1
    [result] = decoded("out.mp4")
    assert_moved(result, frame, lambda plane: as_shown(plane)[::-1])
    assert matrix_of(result) is None


@pytest.mark.parametrize("chain", ORIENTATIONS)
def test_tag_only_copies_the_video_and_shows_the_same_as_encoding(chain):
    noise_clip("in.mp4", 3, codec="libx264", matrix=(0, 1, -1, 0))
    report = clean("in.mp4", "tagged.mp4", chain, tag_only=True)
    clean("in.mp4", "encoded.mp4", chain, crf=0)
    assert packets("tagged.mp4") == packets("in.mp4")
    assert ffmpeg("-i tagged.mp4 -f rawvideo -") == ffmpeg("-i encoded.mp4 -f rawvideo -")
    assert bool(report.warnings) == (chain in ("vflip", "hflip", "transpose=0", "transpose=3"))


def test_tag_only_between_containers_and_where_it_cannot_work():
    ffmpeg(f"{pattern(2)} {X264} in.mkv")
    clean("in.mkv", "out.mp4", "rotate=90", tag_only=True)
    clean("out.mp4", "out.mkv", "rotate=90", tag_only=True)
    assert times("out.mkv") == times("out.mp4") == times("in.mkv")
    assert matrix_of(decoded("out.mkv")[0]) == (-1, 0, 0, -1)
    for output, chain in [("no.ts", "vflip"), ("no.avi", "vflip"), ("no.mp4", "vflip,crop=8:8")]:
        with pytest.raises(vidkernel.UsageError, match="tag-only"):
            transcode("in.mkv", output, chain, tag_only=True)


@pytest.mark.parametrize("output", ["out.mp4", "out.mkv", "out.mov"])
def test_variable_rate(output):
    select = r"'select=lt(n\,4)+not(mod(n\,3))'"
    ffmpeg(f"{pattern()} {tone()} -vf {select} -vsync vfr {X264} in.mp4")
    clean("in.mp4", output)
    assert times(output) == [0, 0.1, 0.2, 0.3, 0.6, 0.9]
    assert packets(output, audio=0) == packets("in.mp4", audio=0)
    with opened(output) as container:
        assert container.duration == pytest.approx(1e6, abs=1e5)


def test_variable_rate_into_a_steady_container_is_named():
    ffmpeg(f"{pattern()} -vf setpts=N*N/TB/50 -vsync vfr -enc_time_base 1/1000 {X264} in.mkv")
    assert "steady" in transcode("in.mkv", "out.y4m").losses[0]
    assert len(decoded("out.y4m")) == len(decoded("in.mkv"))


def test_edit_list():
    ffmpeg(f"{pattern(3)} {tone(3)} {X264} whole.mp4")
    ffmpeg("-ss 1.25 -i whole.mp4 -c copy in.mp4")
    for output in ("out.mp4", "out.mkv"):
        clean("in.mp4", output)
        assert times(output) == times("in.mp4")
        with opened(output) as container:
            sound = [frame.time + frame.samples / frame.rate for frame in container.decode(audio=0)]
        assert sound[-1] == pytest.approx(1.75, abs=0.05)
        assert sound[0] > -0.1


@pytest.mark.parametrize("output", ["out.ts", "out.mp4", "out.mkv"])
@pytest.mark.parametrize(("start", "expected"), [(0, 1.5), (5000, 0)])
def test_late_start_stays_in_sync(output, start, expected):
    ffmpeg(f"{tone()} -itsoffset 0.3 {pattern()} {X264} -c:a aac -output_ts_offset {start} in.ts")
    transcode("in.ts", output)

    def starts(path):
        with opened(path) as container:
            return next(container.decode(audio=0)).time, times(path)[0]

    (old_sound, old_picture), (sound, picture) = starts("in.ts"), starts(output)
    assert picture - sound == pytest.approx(old_picture - old_sound, abs=0.002)
    assert sound == pytest.approx(expected, abs=0.2)


def test_joined_transport_streams_play_on_and_are_not_damaged():
    ffmpeg(f"{pattern(2)} {tone(2)} {X264} -c:a aac part.ts")
    Path("in.ts").write_bytes(Path("part.ts").read_bytes() * 2)
    clean("in.ts", "out.mp4")
    assert np.diff(times("out.mp4")) == pytest.approx([0.1] * 39, abs=0.3)
    assert times("out.mp4")[-1] - times("out.mp4")[0] == pytest.approx(3.9, abs=0.3)


def test_full_range():
    tags = "-color_range pc -colorspace bt709 -color_primaries bt709 -color_trc bt709"
    ffmpeg(f"{pattern()} -pix_fmt yuvj420p {tags} in.mp4")
    clean("in.mp4", "out.mp4", crf=0)
    result = decoded("out.mp4")[0]
    assert_moved(result, decoded("in.mp4")[0], np.flipud)
    assert (result.color_range, result.colorspace, result.color_primaries, result.color_trc) == (
        2,
        1,
        1,
        1,
    )


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_odd_size_repeats_its_edge_for_encoders_that_need_it(codec):
    [frame] = noise_clip("in.mkv", 1, 65, 49)
    lossless = {"libx264": {"qp": "0"}, "libx265": {"x265-params": "lossless=1"}}[codec]
    [loss] = transcode("in.mkv", "out.mkv", codec=codec, encoder_options=lossless).losses
    assert "66x50" in loss
    expected = np.pad(pixels(frame)[0][::-1], ((0, 1), (0, 1), (0, 0)), "edge")
    np.testing.assert_array_equal(pixels(decoded("out.mkv")[0])[0], expected)


def test_size_change_in_a_raw_stream():
    parts = [ffmpeg(f"{pattern(0.5, 30, size)} {X264} -f h264 -") for size in ("64x48", "96x36")]
    Path("in.h264").write_bytes(b"".join(parts))
    [loss] = transcode("in.h264", "out.mp4").losses
    assert "changes midway" in loss
    frames = decoded("out.mp4")
    assert [(frame.width, frame.height) for frame in frames] == [(64, 48)] * 30
    assert np.ptp(pixels(frames[-1])[0][:8]) < 8 < np.ptp(pixels(frames[-1])[0][12:36])
    with opened("out.mp4") as container:
        assert container.duration == 1_000_000


@pytest.mark.parametrize("codec", [None, "h264", "av1"])
def test_hdr10(codec):
    ffmpeg(f"{pattern(0.3, size='128x96')} {HDR} in.mp4")
    clean("in.mp4", "out.mp4", codec=codec)
    before, after = decoded("in.mp4")[0], decoded("out.mp4")[0]
    assert (after.format.name, after.color_trc, after.color_primaries, after.colorspace) == (
        "yuv420p10le",
        16,
        9,
        9,
    )
    assert side_data(after, "CONTENT_LIGHT_LEVEL") == struct.pack("2I", 1000, 400)
    old, new = (
        np.frombuffer(side_data(f, "MASTERING_DISPLAY_METADATA"), "i4") for f in (before, after)
    )
    assert new[:20:2] / new[1:20:2] == pytest.approx(old[:20:2] / old[1:20:2], abs=1e-4)
    if codec is None:
        assert video_context("out.mp4").codec_tag == "hvc1"


def test_hdr10_that_cannot_survive_is_named():
    ffmpeg(f"{pattern(0.3)} {HDR} in.mp4")
    losses = " ".join(transcode("in.mp4", "out.avi", codec="mpeg4").losses)
    assert all(word in losses for word in ("10 to 8 bits", "mastering", "light levels", "transfer"))


def test_camera_tracks():
    tags = {"creation_time": "2020-01-02T03:04:05.000000Z", "location": "+10.0000+020.0000/"}
    options = " ".join(f"-metadata {key}={value}" for key, value in tags.items())
    ffmpeg(
        f"{pattern()} {tone()} {tone(pitch=880)} -map 0 -map 1 -map 2 {X264} {options} "
        "-metadata:s:a:1 language=fra -timecode 01:00:00:00 in.mp4"
    )
    clean("in.mp4", "out.mp4")
    with opened("out.mp4") as out, opened("in.mp4") as original:
        assert out.metadata.items() >= tags.items()
        assert [stream.type for stream in out.streams] == ["video", "audio", "audio", "data"]
        assert out.streams.audio[1].language == "fra"
        assert out.streams[3].metadata["timecode"] == original.streams[3].metadata["timecode"]
    assert all(packets("out.mp4", audio=n) == packets("in.mp4", audio=n) for n in (0, 1))
    content = Path("out.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


def test_a_phones_own_tags_and_bytes_that_are_not_utf8():
    tags = "-metadata com.apple.quicktime.model=Phone -metadata title=caf\udce9"
    ffmpeg(f"{pattern()} {X264} {tags} -movflags use_metadata_tags in.mov")
    clean("in.mov", "out.mov")
    with opened("out.mov") as out:
        assert out.metadata["com.apple.quicktime.model"] == "Phone"
    assert b"caf\xe9" in Path("out.mov").read_bytes()


def test_many_tracks_into_matroska():
    make_many_tracks()
    clean("in.mkv", "out.mkv")
    with opened("out.mkv") as out, opened("in.mkv") as original:
        assert [(s.type, s.disposition, s.language) for s in out.streams] == [
            (s.type, s.disposition, s.language) for s in original.streams
        ]
        assert out.streams.attachments[0].data == b"not really a font"
        assert out.chapters() == original.chapters() != []
        assert (out.metadata["title"], out.metadata["SHOT_BY"]) == ("Trip", "unit 2")
    assert packets("out.mkv", video=1) == [Path("cover.jpg").read_bytes()]
    assert all(packets("out.mkv", subtitles=n) == packets("in.mkv", subtitles=n) for n in (0, 1))


def test_many_tracks_into_mp4_and_back():
    make_many_tracks()
    losses = transcode("in.mkv", "out.mp4").losses
    assert [sum(word in loss for loss in losses) for word in ("f.ttf", "styles", "SHOT_BY")] == [
        1
    ] * 3
    assert len(losses) == 3
    with opened("out.mp4") as out:
        assert [chapter["metadata"]["title"] for chapter in out.chapters()] == ["one", "two"]
        assert out.streams.video[1].disposition & Disposition.attached_pic
    clean("out.mp4", "again.mp4")
    clean("out.mp4", "back.mkv")
    for name in ("out.mp4", "again.mp4", "back.mkv"):
        text = ffmpeg(f"-copyts -i {name} -map 0:s:0 -f srt -").decode()
        assert "Grüß <i>dich</i>" in text
        assert "00:00:00,1" in text
    assert packets("back.mkv", video=1) == [Path("cover.jpg").read_bytes()]


def test_strict_refuses_before_encoding():
    make_many_tracks()
    progress = []
    with pytest.raises(vidkernel.Error, match=r"f\.ttf"):
        transcode("in.mkv", "out.mp4", strict=True, progress=lambda *told: progress.append(told))
    assert not progress
    assert not Path("out.mp4").exists()
    clean("in.mkv", "out.mkv", strict=True)


@pytest.mark.parametrize(
    ("audio", "output", "expected"),
    [("pcm_s24le", "out.mp4", "aac"), ("aac", "out.webm", "opus"), ("flac", "out.ts", "aac")],
)
def test_audio_that_the_container_cannot_hold_is_converted(audio, output, expected):
    ffmpeg(f"{pattern()} {tone()} {X264} -ac 6 -c:a {audio} in.mkv")
    assert f"converted to {expected}" in transcode("in.mkv", output).losses[0]
    with opened(output) as out:
        frames = list(out.decode(audio=0))
    assert sum(frame.samples / frame.rate for frame in frames) == pytest.approx(1, abs=0.08)
    assert frames[0].layout.nb_channels == 6
    assert max(np.abs(frame.to_ndarray()).max() for frame in frames) > 0.05


def test_a_second_video_track_is_copied_with_a_note():
    ffmpeg(f"{pattern()} {pattern(size='32x32')} -map 0 -map 1 {X264} in.mkv")
    assert "only the first video" in clean("in.mkv", "out.mp4").notes[0]
    for actual, frame in zip(decoded("out.mp4", 1), decoded("in.mkv", 1), strict=True):
        assert_same(actual, frame)


@pytest.mark.parametrize(
    ("chain", "aspect"), [("vflip", (4, 3)), ("transpose=1", (3, 4)), ("scale=128:48", (2, 3))]
)
@pytest.mark.parametrize("output", ["out.mp4", "out.mkv"])
def test_anamorphic(chain, aspect, output):
    ffmpeg(f"{pattern()} -vf setsar=4/3 {X264} in.mp4")
    clean("in.mp4", output, chain)
    with opened(output) as out:
        assert out.streams.video[0].sample_aspect_ratio == Fraction(*aspect)


@pytest.mark.parametrize("codec", ["libx264", "mpeg4 -q 2"])
@pytest.mark.parametrize("output", ["out.avi", "out.mp4"])
def test_b_frames_in_avi(codec, output):
    ffmpeg(f"{pattern()} -c:v {codec} -bf 2 in.avi")
    clean("in.avi", output)
    assert np.diff(times(output)) == pytest.approx([0.1] * 9)
    assert_flipped("in.avi", output)


@pytest.mark.parametrize(
    ("chain", "field"),
    [("vflip", "B"), ("hflip", "T"), ("rotate=180", "B"), ("crop=64:40:0:1:exact=1", "B")],
)
@pytest.mark.parametrize("codec", ["libx264", "mpeg2video", "ffv1", "prores"])
def test_field_order_follows_the_rows(chain, field, codec):
    ffmpeg(f"{pattern(0.2, 25)} -vf setfield=tff -flags +ildct+ilme {X264} in.mp4")
    clean("in.mp4", "out.mkv", chain, codec=codec)
    assert f" i:{field} " in shown("out.mkv")


def test_a_quarter_turn_ends_interlacing_and_says_so():
    ffmpeg(f"{pattern()} -vf setfield=tff -flags +ildct+ilme {X264} in.mp4")
    assert "interlacing is lost" in transcode("in.mp4", "out.mp4", "rotate=90").losses[0]
    assert " i:P " in shown("out.mp4")


@pytest.mark.parametrize(
    ("before", "chain", "after"),
    [
        ("topleft", "vflip", "bottomleft"),
        ("left", "transpose=0", "top"),
        ("center", "hflip", "center"),
    ],
)
def test_chroma_siting_follows(before, chain, after):
    ffmpeg(f"{pattern()} {X264} -chroma_sample_location {before} in.mp4")
    clean("in.mp4", "out.mp4", chain)
    assert f" cl:{after} " in shown("out.mp4")


@pytest.mark.parametrize("codec", ["h264", "hevc", "mpeg2video"])
def test_closed_captions(codec):
    stream = ffmpeg(f"{pattern(0.4, 25)} {X264} -g 1 -f h264 -")
    first, *slices = stream.split(b"\0\0\1\x65")
    texts = [bytes([0xFC, 0x41 + number, 0x42]) for number in range(len(slices))]
    message = b"\0\0\1\x06\x04\x0e\xb5\x00\x31GA94\x03\x41\xff%s\xff\x80\0\0\1\x65"
    Path("in.h264").write_bytes(
        first + b"".join(message % t + s for t, s in zip(texts, slices, strict=True))
    )
    clean("in.h264", "out.mkv", codec=codec)
    assert [side_data(frame, "A53_CC") for frame in decoded("out.mkv")] == texts
    assert_flipped("in.h264", "out.mkv")
    assert "captions" in transcode("in.h264", "no.mkv", codec="ffv1").losses[0]


@pytest.mark.parametrize(
    "format",
    [
        "yuv422p10le",
        "yuv440p",
        "yuv444p12le",
        "yuv420p16le",
        "gray",
        "gray16le",
        "yuva420p",
        "bgra",
        "gbrp10le",
    ],
)
def test_depth_and_subsampling_are_kept(format):
    frames = noise_clip("in.mkv", 2, 33, 21, format)
    clean("in.mkv", "out.mkv")
    for actual, frame in zip(decoded("out.mkv"), frames, strict=True):
        assert actual.format.name == format
        assert_moved(actual, frame, np.flipud)


def test_palette_video_and_gif():
    [frame] = noise_clip("in.mov", 1, 32, 16, "pal8", codec="png")
    clean("in.mov", "out.mov")
    assert_moved(decoded("out.mov")[0], frame, np.flipud)
    ffmpeg(f"{pattern()} in.gif")
    clean("in.gif", "out.gif")
    assert_flipped("in.gif", "out.gif", floor=100)
    assert times("out.gif") == times("in.gif")


def test_webm_alpha():
    ffmpeg(f"{pattern()} -vf format=yuva420p,geq=lum=p(X\\\\,Y):a=Y*5 -c:v libvpx-vp9 in.webm")
    clean("in.webm", "out.webm")
    alpha = ffmpeg("-c:v libvpx-vp9 -i out.webm -vf alphaextract -frames 1 -f rawvideo -")
    column = np.frombuffer(alpha, np.uint8).reshape(48, 64)[:, 9]
    assert column == pytest.approx(np.arange(47, -1, -1) * 5, abs=4)
    assert "alpha" in transcode("in.webm", "out.mp4", codec="h264").losses[0]


@pytest.mark.parametrize(
    ("made", "output", "codec"),
    [
        ("-c:v mpeg4 in.avi", "out.mp4", "mpeg4"), ("-c:v prores in.mov", "out.mov", "prores"),
        ("-c:v prores in.mov", "out.mp4", "h264"), ("in.mp4", "out.webm", "vp9"),
        ("-c:v ffv1 in.mkv", "out.ts", "h264"), ("in.y4m", "out.mkv", "h264"),
    ],
)  # fmt: skip
def test_default_codec(made, output, codec):
    ffmpeg(f"{pattern(0.3)} {made}")
    transcode(made.split()[-1], output)
    assert video_context(output).name == codec


@pytest.mark.parametrize(
    "codec", [None, "hevc", "vp8", "vp9", "av1", "mpeg4", "mpeg2video", "prores"]
)
def test_default_quality_is_40_db(codec):
    real = SHARED / "clips" / "bigbuckbunny.mp4"
    ffmpeg(
        f"-i {real if real.exists() else SAMPLE} -an -frames:v 8 -c:v libx264 -qp 0 -preset ultrafast in.mkv"
    )
    transcode("in.mkv", "out.mkv", codec=codec)
    for actual, frame in zip(decoded("out.mkv"), decoded("in.mkv"), strict=True):
        assert lowest_psnr(actual.reformat(format="yuv420p"), filtered(frame, "vflip")) >= 40
