"""Inputs and oracles. The oracles are NumPy and FFmpeg, and share no code with vidkernel."""

import math
import os
import re
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

import av
import imageio_ffmpeg
import numpy as np

from vidkernel import transcode

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "media" / "sample.mp4"
SHARED = ROOT.parent / "shared"
COMMAND = [sys.executable, "-m", "vidkernel"]
FFMPEG = imageio_ffmpeg.get_ffmpeg_exe()
PQ = "setparams=color_trc=smpte2084:color_primaries=bt2020:colorspace=bt2020nc"
HLG = PQ.replace("smpte2084", "arib-std-b67")
BT709 = "setparams=color_trc=bt709:color_primaries=bt709:colorspace=bt709"
X264 = "-c:v libx264 -pix_fmt yuv420p"
OPEN_GOP = "-c:v libx264 -g 12 -x264-params open-gop=1:scenecut=0:b-adapt=0:bframes=4"
LOSSLESS = {"codec": "ffv1", "segment_seconds": 1}
# By default x264's packets depend on its number of threads, and with AVX-512 they differ now and
# then from run to run. Tests that compare two of its outputs need these options.
REPEATABLE_X264 = {"threads": "1", "x264-params": "cpu-independent=1"}
STATE = Path("out.mkv.vidkernel-resume")

_MADE_FOLDER, _made = tempfile.TemporaryDirectory(prefix="vidkernel-clips-"), {}

# Our chain, FFmpeg's, and the same on a rows x columns array.
ORIENTATIONS = {
    "null": ("null", lambda a: a),
    "vflip": ("vflip", lambda a: a[::-1]),
    "hflip": ("hflip", lambda a: a[:, ::-1]),
    "rotate=180": ("hflip,vflip", lambda a: a[::-1, ::-1]),
    "transpose=0": ("transpose=0", lambda a: a.swapaxes(0, 1)),
    "transpose=clock": ("transpose=1", lambda a: np.rot90(a, -1)),
    "rotate=270": ("transpose=2", lambda a: np.rot90(a)),
    "transpose=3": ("transpose=3", lambda a: a[::-1, ::-1].swapaxes(0, 1)),
}


def pixels(frame):
    """A writable rows x columns x bytes view of each plane."""
    form, views = frame.format, []
    for number, plane in enumerate(frame.planes[: 1 if form.has_palette else None]):
        size = sum((c.bits + 7) // 8 for c in form.components if c.plane == number)
        if len(frame.planes) == 1:
            size = form.padded_bits_per_pixel // 8
        rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)
        rows = rows[:: 1 if plane.line_size > 0 else -1, : plane.width * size]
        views.append(rows.reshape(plane.height, plane.width, size))
    return views


def samples(frame):
    kind = np.uint8 if frame.format.components[0].bits <= 8 else np.uint16
    return [np.ascontiguousarray(view).view(kind).astype(np.int64) for view in pixels(frame)]


def noise(width, height, format="yuv420p", seed=0):
    random = np.random.default_rng(seed)
    frame = av.VideoFrame(width, height, format)
    bits = frame.format.components[0].bits
    for plane in frame.planes:
        if 8 < bits < 16:
            values = random.integers(0, 1 << bits, plane.buffer_size // 2, np.uint16)
            plane.update(values << (16 - bits) if format[0] == "p" else values)
        else:
            plane.update(random.bytes(plane.buffer_size))
    frame.pts, frame.duration, frame.time_base = seed, 1, Fraction(1, 25)
    return frame


def filtered(frame, chain):
    """Through FFmpeg's own filters, in the frame's format."""
    graph = av.filter.Graph()
    source = graph.add(
        "buffer",
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1/25"
        f":pixel_aspect=1:range={frame.color_range}:colorspace={frame.colorspace}",
    )
    links = [graph.add(*link.replace(";", ",").split("=", 1)) for link in chain.split(",")]
    ending = [] if "format" in chain else [graph.add("format", frame.format.name)]
    graph.link_nodes(source, *links, *ending, graph.add("buffersink")).configure()
    graph.push(frame)
    return graph.pull()


def assert_same(actual, expected, tolerance=0):
    assert (actual.width, actual.height) == (expected.width, expected.height)
    assert actual.format.name == expected.format.name
    for got, wanted in zip(samples(actual), samples(expected), strict=True):
        assert np.abs(got - wanted).max() <= tolerance


def assert_moved(actual, original, move):
    for got, plane in zip(pixels(actual), pixels(original), strict=True):
        np.testing.assert_array_equal(got, move(plane))


def lowest_psnr(actual, expected):
    peak = (1 << actual.format.components[0].bits) - 1
    errors = [
        np.mean((a - b) ** 2) for a, b in zip(samples(actual), samples(expected), strict=True)
    ]
    return 10 * math.log10(peak**2 / max(*errors, 1e-9))


def write_clip(path, frames, codec="ffv1", options=None, matrix=None, rate=25):
    frames = list(frames)
    with av.open(os.path.abspath(path), "w") as output:
        stream = output.add_stream(codec, rate, options=options)
        context, first = stream.codec_context, frames[0]
        context.width, context.height = first.width, first.height
        context.pix_fmt = first.format.name
        if matrix:
            a, b, c, d = (round(value * 65536) for value in matrix)
            stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 1 << 30])
        for frame in [*frames, None]:
            output.mux(stream.encode(frame))
    return Path(path)


def noise_clip(path, count=3, width=64, height=48, format="yuv420p", **arguments):
    frames = [noise(width, height, format, seed) for seed in range(count)]
    write_clip(path, frames, **arguments)
    return frames


def opened(path):
    errors = {"metadata_errors": "surrogateescape"} if av.__version__ < "19" else {}
    return av.open(os.path.abspath(path), **errors)


def decoded(path, track=0):
    with opened(path) as container:
        return list(container.decode(video=track))


def times(path):
    return [round(frame.time, 3) for frame in decoded(path)]


def packets(path, **which):
    with opened(path) as container:
        return [bytes(packet) for packet in container.demux(**which) if packet.size]


def side_data(frame, name):
    data = frame.side_data.get(name)
    return None if data is None else bytes(data)


def matrix_of(frame):
    data = side_data(frame, "DISPLAYMATRIX")
    return data and tuple(struct.unpack("9i", data)[place] >> 16 for place in (0, 1, 3, 4))


def ffmpeg(arguments):
    """Runs FFmpeg's command. What it makes from generated sources alone is made once."""
    words = shlex.split(arguments)
    is_generated = words.count("-i") == arguments.count("-f lavfi -i") > 0
    is_self_contained = not any(map(os.path.exists, re.split(r"[\s=:,;']+", arguments)))
    if not (is_generated and is_self_contained and "/" not in words[-1]):
        return _run_ffmpeg(words, ".")
    if arguments not in _made:
        folder = tempfile.mkdtemp(dir=_MADE_FOLDER.name)
        _made[arguments] = folder, _run_ffmpeg(words, folder)
    folder, printed = _made[arguments]
    for file in Path(folder).iterdir():
        shutil.copyfile(file, file.name)
    return printed


def _run_ffmpeg(words, folder):
    command = [FFMPEG, "-v", "error", "-y", "-nostdin", *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, cwd=folder).stdout


def pattern(seconds=1, rate=10, size="64x48"):
    return f"-f lavfi -i testsrc2={size}:r={rate}:d={seconds}"


def tone(seconds=1, pitch=440):
    return f"-f lavfi -i sine={pitch}:d={seconds}"


def run(*arguments, **options):
    """The vidkernel command. It must never end in a traceback."""
    options = {"text": True, "timeout": 200, **options}
    result = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, **options)
    assert "Traceback" not in str(result.stderr)
    return result


def files_here():
    return sorted(path.name for path in Path().iterdir())


def assert_flipped(source, output, floor=35):
    for actual, frame in zip(decoded(output), decoded(source), strict=True):
        assert lowest_psnr(actual, filtered(frame, "vflip")) > floor


def clean(*arguments, **options):
    report = transcode(*arguments, **options)
    assert (report.losses, report.damage) == ((), ()), (report.losses, report.damage)
    return report


def make_input(seconds=4, size="64x48"):
    ffmpeg(f"{pattern(seconds, 25, size)} {tone(seconds)} {OPEN_GOP} -preset veryfast in.mp4")


def concatenate(parts, name):
    Path("list.txt").write_text("".join(f"file {part}\n" for part in parts))
    ffmpeg(f"-f concat -i list.txt -c copy {name}")


def make_joined(name, codec="h264"):
    """Of three recordings of 20 frames, whose names it gives. The last has no colour tags, and
    looks right with the first one's."""
    parts = {
        "first.ts": "-colorspace smpte170m -color_range tv",
        "other.ts": "-colorspace bt709" + " -color_range pc" * (codec == "h264"),
        "untagged.ts": "",
    }
    for part, tags in parts.items():
        ffmpeg(f"{pattern(2, 10)} -c:v {codec} -bf 2 -g 10 {tags} {part}")
    concatenate(parts, name)
    return list(parts)


def content(path):
    frames = [(f.time, b"".join(p.tobytes() for p in pixels(f))) for f in decoded(path)]
    with opened(path) as container:
        sound = [(packet.pts, bytes(packet)) for packet in container.demux(audio=0)]
        return frames, sound, container.duration


def tool(name, *arguments):
    """What a program that shares no code with us prints."""
    if not shutil.which(name):
        from conftest import missing

        missing(name)
    return subprocess.run(
        [name, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def described(path):
    """What FFmpeg's command prints of a file: its tracks, with their tags and side data."""
    command = [FFMPEG, "-hide_banner", "-i", os.path.abspath(path)]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stderr


def tags(path):
    with opened(path) as container:
        return dict(container.metadata)


def probe(path, names, kind=None):
    """Each track's values of those attributes of PyAV's, such as "width pix_fmt"."""
    with opened(path) as container:
        return [
            getattr(track.codec_context if hasattr(track.codec_context, name) else track, name)
            for track in container.streams
            if kind in (None, track.type)
            for name in names.split()
        ]


def seconds_of(path):
    """Each track's length, as the header of an MP4 or MOV states it."""
    with opened(path) as container:
        return [float(track.duration * track.time_base) for track in container.streams]


def sound_of(path, rate=8000):
    """As FFmpeg's command decodes it, in mono."""
    return np.frombuffer(ffmpeg(f"-i {path} -map 0:a:0 -ac 1 -ar {rate} -f f32le -"), np.float32)


def overwrite(path, position, content):
    with open(path, "r+b") as file:
        file.seek(position)
        file.write(content)


def places(path, **which):
    with opened(path) as container:
        return [
            (packet.pos, packet.size)
            for packet in container.demux(**which or {"video": 0})
            if packet.size
        ]


def shown_times(path):
    """Of the frames, as FFmpeg's command works them out."""
    lines = ffmpeg(
        f"-i {path} -map 0:v:0 -fps_mode passthrough -enc_time_base 1:1000000 -f framecrc -"
    )
    return [int(line.split(b",")[2]) / 1e6 for line in lines.splitlines() if line[:1] != b"#"]
