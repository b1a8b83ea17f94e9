"""What is particular to a container's structure. Each `*_check` module looks for corruption that
a demuxer would skip, and report only in FFmpeg's log, which all of a program's threads share."""
