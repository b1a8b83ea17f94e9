"""Inputs and oracles for the tests of `Video`."""

import numpy as np
from helpers import OPEN_GOP, SHARED, ffmpeg, pattern

from vidkernel import Stage

KINDS = {
    "open GOP": f"{OPEN_GOP} in.mp4",
    "HEVC": "-c:v libx265 -x265-params log-level=none:keyint=12:min-keyint=12 in.mkv",
    "MPEG-2 in TS": "-c:v mpeg2video -bf 2 -g 12 in.ts",
    "MPEG-2 in PS": "-c:v mpeg2video -bf 2 -g 12 in.mpg",
    "variable rate": f"-vf select='lt(mod(n\\,7)\\,4)' -fps_mode vfr {OPEN_GOP} in.mp4",
    "edit list": f"{OPEN_GOP} in.mov",
    "short edit": f"{OPEN_GOP} in.mov",
    "negative delays": f"{OPEN_GOP} -movflags negative_cts_offsets in.mp4",
    "no edit list": f"{OPEN_GOP} -use_editlist 0 in.mp4",
    "fragments": f"{OPEN_GOP} -movflags frag_keyframe in.mp4",
    "HEVC in MP4": "-c:v libx265 -x265-params log-level=none:keyint=12:min-keyint=12 in.mp4",
    "AVI": f"{OPEN_GOP} in.avi",
    "raw": f"{OPEN_GOP} in.h264",
    "intra refresh": "-x264-params intra-refresh=1:keyint=12 in.mkv",
    "VP9": "-deadline realtime -g 12 in.webm",
}
REAL = sorted(
    path
    for folder in ("clips", "cases")
    for path in (SHARED / folder).glob("*")
    if path.suffix not in (".md", ".tsv")
)


def in_rgb(frames, chain="null"):
    with Stage(f"{chain},format=rgb24", "numpy") as stage:
        return np.stack([frame.to_ndarray() for frame in stage.map(frames)])


def shuffled(count, most=40):
    return np.random.default_rng(0).permutation(count)[:most].tolist()


def make_kind(kind):
    name = KINDS[kind].split()[-1]
    ffmpeg(f"{pattern(3, 25, '160x48')} {KINDS[kind]}")
    if start := {"edit list": 0.7, "short edit": 0.2}.get(kind):
        ffmpeg(f"-ss {start} -i {name} -c copy {(name := 'cut.mov')}")
    return name
