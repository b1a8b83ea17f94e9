"""Other tracks, tags and chapters are kept, converted, or dropped by name."""

from pathlib import Path

import av
import numpy as np
import pytest
from av.stream import Disposition
from helpers import (
    X264,
    assert_same,
    clean,
    decoded,
    ffmpeg,
    opened,
    overwrite,
    packets,
    pattern,
    places,
    probe,
    sound_of,
    tone,
)

import vidkernel
from vidkernel import transcode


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


def test_camera_tracks():
    tags = {"creation_time": "2020-01-02T03:04:05.000000Z", "location": "+10.0000+020.0000/"}
    options = " ".join(f"-metadata {key}={value}" for key, value in tags.items())
    ffmpeg(
        f"{pattern()} {tone()} {tone(pitch=880)} -map 0 -map 1 -map 2 {X264} {options} "
        "-metadata:s:a:1 language=fra -timecode 01:00:00:00 in.mp4"
    )
    clean("in.mp4", "out.mp4", "vflip")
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
    clean("in.mov", "out.mov", "vflip")
    with opened("out.mov") as out:
        assert out.metadata["com.apple.quicktime.model"] == "Phone"
    assert b"caf\xe9" in Path("out.mov").read_bytes()


def test_many_tracks_into_matroska():
    make_many_tracks()
    clean("in.mkv", "out.mkv", "vflip")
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
    losses = transcode("in.mkv", "out.mp4", "vflip").losses
    assert [sum(word in loss for loss in losses) for word in ("f.ttf", "styles")] == [1, 1]
    assert len(losses) == 2
    with opened("out.mp4") as out:
        assert out.metadata["SHOT_BY"] == "unit 2"
        assert [chapter["metadata"]["title"] for chapter in out.chapters()] == ["one", "two"]
        assert out.streams.video[1].disposition & Disposition.attached_pic
    clean("out.mp4", "again.mp4", "vflip")
    clean("out.mp4", "back.mkv", "vflip")
    for name in ("out.mp4", "again.mp4", "back.mkv"):
        text = ffmpeg(f"-copyts -i {name} -map 0:s:0 -f srt -").decode()
        assert "Grüß <i>dich</i>" in text
        assert "00:00:00,1" in text
    assert packets("back.mkv", video=1) == [Path("cover.jpg").read_bytes()]


def test_strict_refuses_before_encoding():
    make_many_tracks()
    progress = []
    with pytest.raises(vidkernel.Error, match=r"f\.ttf"):
        transcode(
            "in.mkv", "out.mp4", "vflip", strict=True, progress=lambda *told: progress.append(told)
        )
    assert not progress
    assert not Path("out.mp4").exists()
    clean("in.mkv", "out.mkv", "vflip", strict=True)


@pytest.mark.parametrize(
    ("audio", "output", "expected"),
    [
        ("pcm_s24le", "out.mp4", "aac"),
        ("dca -strict -2", "out.mp4", "aac"),
        ("aac", "out.webm", "opus"),
        ("flac", "out.ts", "aac"),
    ],
)
def test_audio_that_the_container_cannot_hold_is_converted(audio, output, expected):
    ffmpeg(f"{pattern()} {tone()} {X264} -ac 6 -c:a {audio} in.mkv")
    assert f"converted to {expected}" in transcode("in.mkv", output, "vflip").losses[0]
    with opened(output) as out:
        frames = list(out.decode(audio=0))
    assert sum(frame.samples / frame.rate for frame in frames) == pytest.approx(1, abs=0.08)
    assert frames[0].layout.nb_channels == 6
    assert max(np.abs(frame.to_ndarray()).max() for frame in frames) > 0.05


def test_a_second_video_track_is_copied_with_a_note():
    ffmpeg(f"{pattern()} {pattern(size='32x32')} -map 0 -map 1 {X264} in.mkv")
    assert "only the first video" in clean("in.mkv", "out.mp4", "vflip").notes[0]
    for actual, frame in zip(decoded("out.mp4", 1), decoded("in.mkv", 1), strict=True):
        assert_same(actual, frame)


def test_overlapping_cues_keep_their_times_in_mp4():
    cues = "1\n00:00:00,200 --> 00:00:01,800\nlong\n\n2\n00:00:00,500 --> 00:00:01,000\nshort\n"
    Path("s.srt").write_text(cues)
    ffmpeg(f"{pattern(2)} -i s.srt {X264} -c:s srt in.mkv")
    clean("in.mkv", "out.mp4", "vflip")
    with opened("out.mp4") as out:
        shown = [
            (float(p.pts * p.time_base), bytes(p)[2:]) for p in out.demux(subtitles=0) if p.size > 2
        ]
    assert shown == [(0.2, b"long"), (0.5, b"long\nshort"), (1.0, b"long")]


@pytest.mark.parametrize("output", ["out.mkv", "out.nut", "out.ts", "out.m2ts"])
def test_wma_is_converted_and_can_be_decoded(output):
    ffmpeg(f"{pattern(3, 25)} {tone(3)} in.wmv")
    assert not any("can't check" in loss for loss in transcode("in.wmv", output, "vflip").losses)
    with opened(output) as out:
        assert sum(f.samples / f.rate for f in out.decode(audio=0)) == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(
    ("layout", "output"), [("2.1", "o.mp4"), ("3.1", "o.webm"), ("7.1", "o.avi")]
)
def test_converted_audio_keeps_its_low_frequency_channel(layout, output):
    channels = "|".join(
        "sin(377*t)/4" if c.name == "LFE" else "0" for c in av.AudioLayout(layout).channels
    )
    ffmpeg(f"{pattern()} -f lavfi -i aevalsrc={channels}:c={layout}:d=1 {X264} -c:a wavpack in.mkv")
    with opened(transcode("in.mkv", output, "vflip").output) as out:
        context = out.streams.audio[0].codec_context
        frames = [
            f for frame in out.decode(audio=0) for f in av.AudioResampler("fltp").resample(frame)
        ]
        place = [channel.name for channel in context.layout.channels].index("LFE")
    assert max(np.abs(frame.to_ndarray()[place]).max() for frame in frames) > 0.05


@pytest.mark.parametrize("second", ["-ac 6 -ar 48000", "-ac 2 -ar 32000"])
def test_converted_sound_survives_a_change_of_layout_or_rate(second):
    parts = [ffmpeg(f"{tone()} {form} -f ac3 -") for form in ("-ac 2 -ar 48000", second)]
    Path("in.ac3").write_bytes(b"".join(parts))
    ffmpeg(f"{pattern(2)} -i in.ac3 {X264} -c:a copy in.ts")
    assert transcode("in.ts", "out.webm", "vflip").damage == ()
    sound = sound_of("out.webm")
    assert len(sound) / 8000 == pytest.approx(2, abs=0.08)
    for part in (sound[2000:6000], sound[10000:14000]):
        assert 2 * np.abs(np.fft.rfft(part)).argmax() == 440


def test_silence_takes_the_place_of_bad_packets():
    ffmpeg(
        f"{pattern(3)} -f lavfi -i \"aevalsrc='sin(2764*t)*gt(t,2)/2':d=3\" {X264} -c:a flac in.mkv"
    )
    for position, size in places("in.mkv", audio=0)[3:8]:
        overwrite("in.mkv", position + 4, b"\x55" * size)
    assert "silence" in transcode("in.mkv", "out.webm", "vflip").damage[0]
    sound = sound_of("out.webm")
    assert len(sound) / 8000 == pytest.approx(3, abs=0.03)
    assert np.argmax(np.abs(sound) > 0.2) / 8000 == pytest.approx(2, abs=0.02)


def test_an_encoder_that_takes_only_its_own_sizes_does_not_cost_the_sound():
    ffmpeg(
        f"{pattern(0.08, 25, '1920x1080')} {tone(0.08)} -pix_fmt yuv422p10le -c:v ffv1 -c:a pcm_s16le in.mkv"
    )
    clean(
        "in.mkv",
        "out.mov",
        "vflip",
        codec="h264",
        bitrate="100M",
        encoder_options={"avcintra-class": "100"},
    )
    assert probe("out.mov", "name") == ["h264", "pcm_s16le"]
