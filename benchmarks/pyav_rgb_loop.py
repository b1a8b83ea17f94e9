"""The peer of a Python step: each frame to RGB and back, with threaded codecs."""

import sys

import av

with av.open(sys.argv[1]) as source, av.open(sys.argv[2], "w") as output:
    given = source.streams.video[0]
    made = output.add_stream("libx264", given.average_rate, {"preset": "ultrafast", "crf": "23"})
    made.width, made.height, made.pix_fmt = given.width, given.height, "yuv420p"
    given.thread_type = made.thread_type = "AUTO"
    for frame in source.decode(given):
        image = frame.to_ndarray(format="rgb24")
        result = av.VideoFrame.from_numpy_buffer(image, "rgb24")
        output.mux(
            made.encode(
                result.reformat(
                    format="yuv420p", dst_colorspace=frame.colorspace, dst_color_range=1
                )
            )
        )
    output.mux(made.encode(None))
