"""Walks a file's own structure for holes. Demuxers step over those, and say so only in FFmpeg's
log, which all of a program's threads share."""
