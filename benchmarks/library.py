"""The stage alone: against OpenCV, and its memory over a long life."""

import gc
import itertools
import os
from pathlib import Path

import av
import numpy as np

from vidkernel import Stage

from .harness import Row, median_seconds


def noise(width, height):
    memory = np.random.default_rng(0).integers(0, 256, (height * 3 // 2, width), np.uint8)
    planes = memory[:height], memory[height:].reshape(height // 2, width // 2, 2)
    return av.VideoFrame.from_ndarray(memory, "nv12"), planes


def stage(bench):
    import cv2

    peers = {
        "vflip": lambda plane: cv2.flip(plane, 0),
        "hflip": lambda plane: cv2.flip(plane, 1),
        "rotate=180": lambda plane: cv2.flip(plane, -1),
        "transpose=0": cv2.transpose,
        "rotate=90": lambda plane: cv2.rotate(plane, cv2.ROTATE_90_CLOCKWISE),
        "rotate=270": lambda plane: cv2.rotate(plane, cv2.ROTATE_90_COUNTERCLOCKWISE),
        "transpose=3": lambda plane: cv2.flip(cv2.transpose(plane), -1),
    }
    for size, sides, most in [("1080p", (1920, 1080), 4), ("4K", (3840, 2160), 2)]:
        frame, planes = noise(*sides)
        for chain, peer in peers.items():
            ours, theirs = _beside(bench, chain, frame, planes, peer)
            times = f"{ours * 1e3:.2f} ms", f"{theirs * 1e3:.2f} ms"
            work = f"`Stage.process`, {size}, {chain}"
            yield Row(work, "OpenCV", *times, ours / theirs, "x time", most=most)


def _beside(bench, chain, frame, planes, peer):
    with Stage(chain, bench.device) as ours:
        if ours.process(frame).to_ndarray().tobytes() != b"".join(map(peer, planes)):
            raise SystemExit(f"{chain} differs from OpenCV's")
        return median_seconds(lambda: ours.process(frame), lambda: [*map(peer, planes)])


def resident_memory():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def endurance(bench):
    frame, _ = noise(640, 360)

    def frames(count):
        for _ in long_lived.map(itertools.repeat(frame, count // 2)):
            long_lived.submit(frame)

    def stages(count):
        for _ in range(count):
            with Stage(device=bench.device) as brief:
                brief.process(frame)

    with Stage(device=bench.device) as long_lived:
        for work, action, count in [("20,000 frames", frames, 20_000), ("500 stages", stages, 500)]:
            action(count // 10)
            before = resident_memory()
            action(count)
            after = resident_memory()
            used = f"{after:.0f} MiB", f"{before:.0f} MiB"
            yield Row(
                f"Memory after {work}", "before them", *used, after / before, "x memory", most=1.02
            )
