"""Resuming, batches and workers."""

import os
import shlex
import shutil

from .harness import VIDKERNEL, Row


def resume(bench):
    bench.warm("vflip")
    source = bench.looped(3)
    ours, plain = bench.race(
        bench.ours(source, "vflip", "veryfast", "--resume"),
        bench.ours(source, "vflip", "veryfast", output="theirs.mp4"),
    )
    bench.check()
    times = f"{ours:.1f} s", f"{plain:.1f} s"
    yield Row("`--resume`, veryfast", "our plain run", *times, ours / plain, "x time", most=1.1)
    ours, plain = (
        (bench.folder / name).stat().st_size / 1e6 for name in ("ours.mp4", "theirs.mp4")
    )
    sizes = f"{ours:.2f} MB", f"{plain:.2f} MB"
    yield Row("`--resume`, veryfast", "our plain run", *sizes, ours / plain, "x size", most=1.1)


def batch(bench):
    short = bench.make("short.mp4", "-i", bench.clip, "-vf", "scale=640:360", "-frames", 25)
    for name in ("clips", "ours", "theirs"):
        (bench.folder / name).mkdir(exist_ok=True)
    for number in range(200):
        shutil.copy(short, bench.folder / "clips" / f"{number}.mp4")
    bench.warm("vflip")
    ours = [*VIDKERNEL, "batch", bench.folder / "clips", "--out-dir", bench.folder / "ours", "-qy"]
    ours += ["--preset", "veryfast", "--crf", 23, "--device", bench.device]
    names, loops = [], []
    for name, ffmpeg in bench.peers():
        one = bench.theirs(
            ffmpeg, bench.folder / "clips/NAME", "vflip", "veryfast", output="theirs/NAME"
        )
        body = shlex.join(map(str, one)).replace("NAME", "$n.mp4")
        names.append(name)
        loops.append(["sh", "-ec", f"for n in $(seq 0 199); do {body}; done"])
    seconds, *others = bench.race(ours, *loops)
    bench.check("ours/199.mp4", "theirs/199.mp4")
    for name, peer in zip(names, others, strict=True):
        times = f"{seconds:.1f} s", f"{peer:.1f} s"
        yield Row(
            "`batch`, 200 one-second clips", f"a loop over {name}", *times, peer / seconds, least=1
        )


def workers(bench):
    bench.warm("vflip")
    source = bench.looped(6)
    counts = [count for count in (1, 2, 4, 8) if count <= len(os.sched_getaffinity(0))]
    commands = [
        bench.ours(source, "vflip", "veryfast", "--resume", "--jobs", count, output=f"{count}.mp4")
        for count in counts
    ]
    one, *several = bench.race(*commands)
    for count, seconds in zip(counts[1:], several, strict=True):
        bench.check(f"{count}.mp4", "1.mp4")
        yield Row(
            f"`--jobs {count}`, veryfast",
            "one worker",
            f"{seconds:.1f} s",
            f"{one:.1f} s",
            one / seconds,
        )
