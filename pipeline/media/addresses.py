"""Network addresses, as inputs and outputs. Only one that the user gave is ever opened."""

import contextlib
import os
from typing import NamedTuple

from ..cancellation import Cancellation
from ..errors import UsageError, without_secrets
from .origins import Opening, Origin

# What FFmpeg may use to reach each kind of address.
_PROTOCOLS = {
    "http": "http,tcp",
    "https": "https,tls,tcp",
    "rtmp": "rtmp,tcp",
    "rtmps": "rtmps,tls,tcp",
    "rtsp": "rtsp,rtp,udp,tcp",
    "rtsps": "rtsps,rtp,tls,tcp",
    "tcp": "tcp",
    "udp": "udp",
}
# No playlist is among these, since it could name any other address.
_PLAIN_FORMATS = """
    asf avi dv flv gif h264 hevc ivf jpeg_pipe live_flv m4v matroska mjpeg mov mpeg mpegts mpegvideo
    mpjpeg mxf nut ogg png_pipe rawvideo rtsp yuv4mpegpipe
"""
_UDP_BUFFER_BYTES = 8 << 20


class Address(NamedTuple):
    url: str
    timeout: float  # in seconds

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0]

    @property
    def name(self) -> str:
        return without_secrets(self.url)

    @property
    def is_a_broadcast(self) -> bool:
        """It runs in real time, and has no end of its own."""
        return not self.scheme.startswith(("http", "tcp"))

    def options(self) -> dict[str, str]:
        microseconds = str(round(self.timeout * 1e6))
        timeout_key = "timeout" if self.scheme.startswith("rtsp") else "rw_timeout"
        options = {"protocol_whitelist": _PROTOCOLS[self.scheme], timeout_key: microseconds}
        if self.scheme.startswith("http"):
            options["max_redirects"] = "0"
        if self.scheme.endswith("s"):
            import ssl

            options["tls_verify"] = "1"
            if authorities := ssl.get_default_verify_paths().cafile:
                options["ca_file"] = authorities
        return options


def address_in(name: object, is_allowed: bool, timeout: float) -> Address | None:
    """A file that really has such a name wins."""
    if not isinstance(name, str):
        return None
    scheme, separator, rest = name.partition("://")
    if not separator or scheme.lower() not in _PROTOCOLS or os.path.exists(name):
        return None
    address = Address(f"{scheme.lower()}://{rest.replace(' ', '%20')}", timeout)
    if not is_allowed:
        raise UsageError(f"{address.name} is a network address, which takes allow_network=True")
    return address


class AddressOrigin(Origin):
    def __init__(self, address: Address) -> None:
        self._address, self.name, self.is_live = address, address.name, address.is_a_broadcast

    def opening(self, cleanup: contextlib.ExitStack, cancellation: Cancellation) -> Opening:
        options = self._address.options() | {"format_whitelist": ",".join(_PLAIN_FORMATS.split())}
        if self._address.scheme == "udp":
            options |= {"buffer_size": str(_UDP_BUFFER_BYTES), "overrun_nonfatal": "1"}
        if self._address.scheme == "rtsp":
            options["rtsp_flags"] = "prefer_tcp"  # which loses no packets
        return Opening(self._address.url, options, timeout=self._address.timeout)
