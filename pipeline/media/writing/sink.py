"""What a job's run writes into."""

from collections.abc import Iterable
from typing import Protocol

from av.video.codeccontext import VideoCodecContext

from ..quirks import AnyPacket


class Sink(Protocol):
    """Takes an output's encoded video, and the other tracks' packets."""

    @property
    def encoder(self) -> VideoCodecContext: ...
    def write_video(self, packets: Iterable[AnyPacket]) -> None: ...
    def carry(self, packet: AnyPacket) -> None: ...
