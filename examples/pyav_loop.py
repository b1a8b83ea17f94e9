"""A stage in an ordinary PyAV loop: python pyav_loop.py IN OUT"""

import sys

import av

import vidkernel

with (
    av.open(sys.argv[1]) as source,
    av.open(sys.argv[2], "w") as output,
    vidkernel.Stage("rotate=90") as stage,
):
    video = source.streams.video[0]
    stream = output.add_stream("libx264", video.average_rate, time_base=video.time_base)
    context = stream.codec_context
    context.width, context.height = stage.output_size(
        video.codec_context.width, video.codec_context.height
    )
    for frame in stage.map(source.decode(video)):
        output.mux(stream.encode(frame))
    output.mux(stream.encode(None))
