"""Makes the sample clips and their expected hashes. Needs the ffmpeg command, and no vidkernel:
the hashes must come from filters that share nothing with ours.

The scale and format hashes are the exception, since FFmpeg rounds differently. They pin the bytes
that vidkernel 0.1.0 gave with `vidkernel hash odd-size.mkv --vf CHAIN --device numpy`."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent

SCENE = ",".join(
    [
        "gradients=640x360:c0=0x1d6fd6:c1=0xcfe8ff:x0=0:y0=0:x1=0:y1=300:speed=0.00001:r=25:d=2",
        "format=rgb24",
        # A sun that drifts to the right, and hills that rise to the right.
        "geq="
        + ":".join(
            f"{name}='if(gt(Y,300-X/9+14*sin(X/45)),{hill}-(Y-220)/4,"
            f"if(lt(hypot(X-90-20*T,Y-70),38),{sun},{name}(X,Y)))'"
            for name, hill, sun in [("r", 70, 255), ("g", 165, 214), ("b", 75, 50)]
        ),
        "drawtext=text='THIS SIDE UP':font='DejaVu Sans':fontsize=58:fontcolor=white:x=200:y=130"
        ":shadowx=2:shadowy=2",
    ]
)

CLIPS = {
    "sample.mp4": "-f lavfi -i sine=330:d=2 -pix_fmt yuv420p -crf 20 -g 25 -b:a 48k",
    "odd-size.mkv": "-vf scale=101:57,noise=alls=20:allf=t -frames:v 5 -pix_fmt yuv420p -c:v ffv1",
    "ten-bit.mkv": "-vf scale=150:84 -frames:v 5 -pix_fmt yuv420p10le -c:v ffv1",
}
# Our chain, and FFmpeg's for the same.
CHAINS = {
    "null": "null",
    "vflip": "vflip",
    "hflip": "hflip",
    "rotate=180": "hflip,vflip",
    **{f"transpose={number}": f"transpose={number}" for number in range(4)},
}


def ffmpeg(*arguments):
    command = [
        "ffmpeg",
        "-v",
        "error",
        "-y",
        *arguments[:-1],
        "-fflags",
        "+bitexact",
        arguments[-1],
    ]
    subprocess.run(command, check=True)


if __name__ == "__main__":
    (HERE / "hashes").mkdir(exist_ok=True)
    for name, options in CLIPS.items():
        ffmpeg("-f", "lavfi", "-i", SCENE, *options.split(), HERE / name)
        for ours, theirs in CHAINS.items():
            hashes = HERE / "hashes" / f"{Path(name).stem}.{ours.replace('=', '-')}.framemd5"
            ffmpeg("-i", HERE / name, "-an", "-vf", theirs, "-f", "framemd5", hashes)
