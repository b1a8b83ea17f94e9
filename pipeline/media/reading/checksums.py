"""FFV1's slice checksums. Its decoder paints over a bad slice, and doesn't mark the frame."""

import zlib

from ..quirks import AnyPacket

_PACKETS_TO_TRY = 25
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class SliceChecksums:
    """They are optional, and a packet that passes proves that the stream has them."""

    def __init__(self) -> None:
        self._has_checksums = False
        self._failed: list[float] = []

    def failures(self, packet: AnyPacket, time: float) -> list[float]:
        """The times of the bad frames that are now certain."""
        if not self._has_checksums and len(self._failed) >= _PACKETS_TO_TRY:
            return []
        content = bytes(packet)
        if _leaves_no_remainder(content) and content.strip(b"\0"):
            self._has_checksums = True
        else:
            self._failed.append(time)
        if not self._has_checksums:
            return []
        failed, self._failed = self._failed, []
        return failed


def _leaves_no_remainder(content: bytes) -> bool:
    """True of each whole slice, and so of all together. zlib has the same CRC, with its bits in the
    other order and inverted at both ends."""
    return zlib.crc32(content.translate(_BITS_REVERSED), 0xFFFFFFFF) == 0xFFFFFFFF
