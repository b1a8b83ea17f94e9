"""The checks that the test kit exports. A lazy stub can name only its own package's modules."""

from ..checks.hashes import frame_hash, read_frames
from ..checks.verification import Verdict, verify

__all__ = ["Verdict", "frame_hash", "read_frames", "verify"]
