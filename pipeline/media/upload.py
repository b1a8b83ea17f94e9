"""An output that is sent by HTTP. FFmpeg never reads the server's answer, so it would take a
refused upload for a finished one."""

import base64
import contextlib
import http.client
import urllib.parse
from collections.abc import Iterator

from .addresses import Address

_RESERVED = "%/:=&?~+!$,;'@()*[]"  # in an address, these stay as they are


class Upload:
    """A file object that sends what is written as the chunks of one POST. It raises OSError."""

    def __init__(self, address: Address) -> None:
        url, proxy = urllib.parse.urlsplit(address.url), urllib.parse.urlsplit(address.proxy)
        is_secure = url.scheme == "https"
        kind = http.client.HTTPSConnection if is_secure else http.client.HTTPConnection
        target = urllib.parse.quote(f"{url.path or '/'}?{url.query}".removesuffix("?"), _RESERVED)
        headers = {"Transfer-Encoding": "chunked", **_credentials("Authorization", url)}
        for_proxy = _credentials("Proxy-Authorization", proxy)
        with _as_os_error():
            self._connection = kind(_host(proxy if proxy.netloc else url), timeout=address.timeout)
            if proxy.netloc and is_secure:
                self._connection.set_tunnel(_host(url), headers=for_proxy)
            elif proxy.netloc:
                target, headers = f"http://{_host(url)}{target}", headers | for_proxy
            self._connection.putrequest("POST", target)
            for name, value in headers.items():
                self._connection.putheader(name, value)
            self._connection.endheaders()
        self._has_failed = False

    def write(self, content: bytes) -> int:
        if content and not self._has_failed:
            self._send(b"%x\r\n%b\r\n" % (len(content), content))
        return len(content)

    def finish(self) -> None:
        self._send(b"0\r\n\r\n")
        # A receiver such as FFmpeg's own may hang up without an answer, once it has everything.
        with _as_os_error(), contextlib.suppress(http.client.RemoteDisconnected):
            self._check_answer()

    def close(self) -> None:
        """Without `finish`, the server sees that the upload is incomplete."""
        self._has_failed = True
        self._connection.close()

    def _send(self, content: bytes) -> None:
        try:
            self._connection.send(content)
        except OSError as error:
            self._has_failed = True
            if not isinstance(error, TimeoutError):  # a server may refuse early, and hang up
                with contextlib.suppress(ConnectionError, http.client.HTTPException):
                    self._check_answer()
            raise

    def _check_answer(self) -> None:
        answer = self._connection.getresponse()
        if not 200 <= answer.status < 300:
            raise OSError(f"the server answered {answer.status} {answer.reason}")


def _host(url: urllib.parse.SplitResult) -> str:
    return url.netloc.rpartition("@")[2]


def _credentials(header: str, url: urllib.parse.SplitResult) -> dict[str, str]:
    given = urllib.parse.unquote_to_bytes(url.netloc.rpartition("@")[0])
    return {header: f"Basic {base64.b64encode(given).decode()}"} if given else {}


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (http.client.HTTPException, UnicodeError) as error:
        raise OSError(str(error)) from None
