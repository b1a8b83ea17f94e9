"""Network addresses, as inputs and outputs. Only one that the user gave is ever opened."""

import contextlib
import os
import re
import tempfile
import urllib.parse
from pathlib import Path
from typing import NamedTuple

from ..cancellation import Cancellation
from ..errors import UsageError, public_part, unknown, without_secrets
from .origins import Opening, Origin

# What FFmpeg may use to reach each kind of address.
_PROTOCOLS = {
    "http": "http,tcp",
    "https": "https,tls,httpproxy,tcp",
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
_SCHEME = re.compile(r"[a-z][a-z0-9+]+://", re.IGNORECASE)
_UDP_BUFFER_BYTES = 8 << 20


class Address(NamedTuple):
    """A network address, which messages show without its secrets."""

    url: str
    timeout: float  # in seconds

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0]

    @property
    def name(self) -> str:
        return public_part(self.url)

    def hidden_in(self, text: str) -> str:
        """For what FFmpeg or a server says, which may quote a stream key by itself."""
        rest = self.url.partition("://")[2].replace(self.name.partition("://")[2], "/", 1)
        pieces = {*re.split(r"[/?&=:@;#]", rest)}
        pieces |= set(map(urllib.parse.unquote, pieces))
        text = without_secrets(text)
        for piece in sorted(filter(None, pieces), key=len, reverse=True):
            text = re.sub(rf"(?<![\w.]){re.escape(piece)}(?![\w])", "***", text)
        return text

    @property
    def proxy(self) -> str:
        """The one that the environment names for this scheme and host, or none."""
        import urllib.request

        is_direct = urllib.request.proxy_bypass(self.name.partition("://")[2])
        return "" if is_direct else urllib.request.getproxies().get(self.scheme, "")

    @property
    def is_a_broadcast(self) -> bool:
        """It runs in real time, and has no end of its own."""
        return not self.scheme.startswith(("http", "tcp"))

    def options(self, cleanup: contextlib.ExitStack) -> dict[str, str]:
        """They are good until `cleanup` ends."""
        microseconds = str(round(self.timeout * 1e6))
        timeout_key = "timeout" if self.scheme.startswith("rtsp") else "rw_timeout"
        options = {"protocol_whitelist": _PROTOCOLS[self.scheme], timeout_key: microseconds}
        if self.scheme.startswith("http"):
            options["max_redirects"] = "0"
        if self.scheme.startswith("http") or self.scheme.endswith("s"):
            options["http_proxy"] = self.proxy  # or FFmpeg takes http's proxy for TLS too
        if self.scheme.endswith("s"):
            options["tls_verify"] = "1"
            if authorities := _certificate_authorities():
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="vidkernel-"))
                options["ca_file"] = os.path.join(folder, "authorities.pem")
                Path(options["ca_file"]).write_bytes(authorities)
        return options


def _certificate_authorities() -> bytes:
    """Those that Python trusts. It may have them in a folder, where FFmpeg takes only a file."""
    import ssl

    paths = ssl.get_default_verify_paths()
    files = [Path(paths.cafile)] if paths.cafile else []
    files += Path(paths.capath).glob("????????.[0-9]") if paths.capath else []
    return b"\n".join(file.read_bytes() for file in files if file.is_file())


def is_an_address(name: object) -> bool:
    """A file that really has such a name wins."""
    return isinstance(name, str) and bool(_SCHEME.match(name)) and not os.path.exists(name)


def address_in(name: object, is_allowed: bool, timeout: float) -> Address | None:
    if not is_an_address(name):
        return None
    scheme, _, rest = str(name).partition("://")
    if scheme.lower() not in _PROTOCOLS:
        raise unknown("kind of address", scheme, _PROTOCOLS)
    address = Address(f"{scheme.lower()}://{rest.replace(' ', '%20')}", timeout)
    if not is_allowed:
        raise UsageError(f"{address.name} is a network address, which takes allow_network=True")
    return address


class AddressOrigin(Origin):
    """An input on the network."""

    may_be_endless = True

    def __init__(self, address: Address) -> None:
        self._address, self.name, self.is_live = address, address.name, address.is_a_broadcast

    def opening(self, cleanup: contextlib.ExitStack, cancellation: Cancellation) -> Opening:
        options = self._address.options(cleanup) | {
            "format_whitelist": ",".join(_PLAIN_FORMATS.split())
        }
        if self._address.scheme == "udp":
            options |= {"buffer_size": str(_UDP_BUFFER_BYTES), "overrun_nonfatal": "1"}
        if self._address.scheme == "rtsp":
            options["rtsp_flags"] = "prefer_tcp"  # which loses no packets
        return Opening(self._address.url, options, timeout=self._address.timeout)

    def without_secrets(self, text: str) -> str:
        return self._address.hidden_in(text)
