"""FFV1's slice checksums. Its decoder paints over a bad slice, and doesn't mark the frame."""

from ..quirks import AnyPacket
from .bits import mpeg_crc

_PACKETS_TO_TRY = 25


class SliceChecksums:
    """Checks FFV1's slice checksums. They are optional, and a packet that passes proves that the
    stream has them."""

    def __init__(self) -> None:
        self._has_checksums = False
        self._failed: list[float] = []

    def failures(self, packet: AnyPacket, time: float) -> list[float]:
        """The times of the bad frames that are now certain."""
        if not self._has_checksums and len(self._failed) >= _PACKETS_TO_TRY:
            return []
        content = bytes(packet)
        # Each whole slice leaves no remainder, and so do all together.
        if mpeg_crc(content, start=0) == 0 and content.strip(b"\0"):
            self._has_checksums = True
        else:
            self._failed.append(time)
        if not self._has_checksums:
            return []
        failed, self._failed = self._failed, []
        return failed
