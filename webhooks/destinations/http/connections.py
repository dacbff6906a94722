"""A connection to a receiver: opened under the address rule, and then used through requests and http.client.

This calls requests' adapter and not a `Session`, which would share cookies between cities, apply `.netrc` and
proxy variables, and read the whole body of a redirect.
"""

import socket
import ssl
from contextlib import closing, suppress
from email.message import Message
from functools import lru_cache, partial
from http.client import HTTPConnection, HTTPException
from typing import Any, NamedTuple

from requests import PreparedRequest, RequestException
from requests.adapters import HTTPAdapter
from urllib3.util import wait_for_read

from webhooks.destinations.http import addresses, proxy
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.responses import MAX_BYTES, BoundedResponse
from webhooks.destinations.http.tls import Tls, tls_context

ERRORS = (RequestException, HTTPException, OSError, addresses.AddressRefused)
_BODY_BYTES = 4096
_BODY_SECONDS = 1


class Route(NamedTuple):
    """All that goes into opening a connection. Requests share one only if their routes are equal."""

    host: str
    port: int
    tls: Tls | None
    proxy: str
    """The outgoing proxy's URL, if there is one."""

    def __repr__(self) -> str:
        return f"Route({self.host}:{self.port})"  # the proxy's password must not reach a log


class Answer(NamedTuple):
    status: int
    text: str
    """The start of the body, unless that is compressed."""
    retry_after: str
    body: bytes = b""
    """Only from `fetch`."""
    answers_repeat: bool = False
    """The request had been made once before, with a token that the receiver refused."""


class Connection(HTTPConnection):
    """On a socket that is opened here. It serves one request at a time, and never reopens."""

    response_class = BoundedResponse

    def __init__(self, route: Route, deadline: Deadline) -> None:
        super().__init__(route.host.rstrip("."), route.port)
        self.default_port = 443 if route.tls else 80  # which the Host header leaves out
        self.sock = self._socket = _open(route, deadline)
        self._socket.settimeout(None)  # from here on, each request's deadline bounds the waiting
        self._unsent: list[bytes] = []

    @property
    def is_closed(self) -> bool:
        return self.sock is None

    @property
    def is_quiet(self) -> bool:
        """The receiver has neither closed it nor written to it since its last answer."""
        return not wait_for_read(self._socket, timeout=0)

    def post(self, path: str, headers: dict[str, str], body: bytes, deadline: Deadline) -> Answer:
        """Raises one of `ERRORS`. The connection stays open only if it is fit for another request."""
        deadline.socket, is_fit = self._socket, False
        try:
            response: Any = _adapter.send(_Request(self, "POST", path, headers, body), stream=True)
            try:
                if deadline.has_cut_off:  # a head that was cut short looks complete
                    raise TimeoutError
                # The status has decided. The body is read for the log, and to keep the connection.
                deadline.shorten(_BODY_SECONDS)
                start = b""
                with suppress(*ERRORS):
                    start = response.read(_BODY_BYTES)
                    is_whole = response.isclosed() and not response.length
                    is_fit = is_whole and response.status >= 200 and not deadline.has_cut_off
            finally:
                response.close()
        finally:
            deadline.socket = None
            if not is_fit:
                self.close()
        return Answer(response.status, _text(start, response), response.header(b"retry-after"))

    def fetch(
        self, method: str, path: str, headers: dict[str, str], body: bytes, deadline: Deadline, max_bytes: int
    ) -> Answer:
        """Reads the whole body or raises one of `ERRORS`, and closes the connection."""
        self.response_class = partial(BoundedResponse, max_bytes=MAX_BYTES + max_bytes)  # type: ignore[assignment]
        deadline.socket = self._socket
        try:
            response: Any = _adapter.send(_Request(self, method, path, headers, body), stream=True)
            with closing(response):
                whole = response.read(max_bytes + 1)
        finally:
            deadline.socket = None
            self.close()
        if deadline.has_cut_off:
            raise TimeoutError
        if len(whole) > max_bytes or response.length:
            raise HTTPException("The body is too long, or was cut short.")
        return Answer(response.status, _text(whole, response), response.header(b"retry-after"), whole)

    def urlopen(self, method: str, url: str, body: bytes | None, headers: dict[str, str], **_options: Any) -> Any:
        """What requests calls, in place of a urllib3 pool. That would encode the path anew, and break a signed URL."""
        self.request(method, url, body, headers)
        whole, self._unsent = b"".join(self._unsent), []
        # A receiver may answer, or turn the client certificate down, and close before it has read all.
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            self._socket.sendall(whole)
        return self.getresponse()

    def send(self, data: Any) -> None:
        """The head and the body leave in one piece, which spares both sides a system call and a TLS record."""
        self._unsent.append(data)


def _open(route: Route, deadline: Deadline) -> socket.socket:
    """Resolve once, check every address, and connect to what was checked."""
    *others, last = addresses.resolve("https" if route.tls else "http", route.host, deadline.seconds_left)
    for address in others:
        with suppress(OSError):
            plain = _connect(route, address, deadline.seconds_left / 3)
            break
    else:
        plain = _connect(route, last, deadline.seconds_left)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if route.tls is None:
        return plain
    plain.settimeout(deadline.seconds_left)  # bounds the handshake as a whole
    return tls_context(route.tls).wrap_socket(plain, server_hostname=route.host.rstrip("."))


def _connect(route: Route, address: str, seconds: float) -> socket.socket:
    if route.proxy:
        return proxy.tunnel(route.proxy, address, route.port, seconds)
    return socket.create_connection((address, route.port), seconds)


def _text(body: bytes, response: BoundedResponse) -> str:
    if not body or response.header(b"content-encoding"):
        return ""
    try:
        return body.decode(_charset(response.header(b"content-type")[:200]), errors="replace")
    except (LookupError, ValueError, TypeError):  # no character set that exists, or one that `email` trips over
        return body.decode(errors="replace")


@lru_cache(maxsize=256)
def _charset(content_type: str) -> str:
    declared = Message()
    declared["Content-Type"] = content_type
    return declared.get_content_charset("utf-8")


class _Request(PreparedRequest):
    def __init__(self, connection: Connection, method: str, path: str, headers: dict[str, str], body: bytes) -> None:
        self.connection, self.method, self.url, self.body = connection, method, path, None
        if method != "GET":
            self.body, headers = body, {**headers, "Content-Length": str(len(body))}
        self.headers = headers  # type: ignore[assignment]


class _Adapter(HTTPAdapter):
    """Sends on the request's own connection, which has been verified, and returns its response as it is."""

    def get_connection_with_tls_context(self, request: Any, *args: Any, **options: Any) -> Any:
        return request.connection

    def request_url(self, request: Any, proxies: Any) -> Any:
        return request.url

    def cert_verify(self, *args: Any) -> None:
        pass

    def build_response(self, request: Any, response: Any) -> Any:
        return response


_adapter = _Adapter()
