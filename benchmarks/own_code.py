"""A Python function in the chain, against the loop that one would write with PyAV."""

import sys
from pathlib import Path

from .harness import Row

STEP = "def leave_alone(image):\n    return image\n"


def apply(bench):
    steps = bench.folder / "steps.py"
    steps.write_text(STEP)
    chain = f"python={steps}:leave_alone"
    bench.warm(chain)
    loop = [
        sys.executable,
        Path(__file__).with_name("pyav_rgb_loop.py"),
        bench.clip,
        bench.folder / "theirs.mp4",
    ]
    ours, peer = bench.race(bench.ours(bench.clip, chain, "ultrafast"), loop)
    bench.check()
    yield Row(
        "A Python step in RGB, ultrafast",
        "a PyAV loop",
        f"{ours:.2f} s",
        f"{peer:.2f} s",
        peer / ours,
        least=1.2,
    )
