"""A connection to a receiver: opened under the address rule, and then used through requests.

This calls requests' adapter and not a `Session`, which would share cookies between cities, apply `.netrc` and
proxy variables, and read the whole body of a redirect.
"""

import socket
import ssl
from contextlib import suppress
from email.message import Message
from functools import lru_cache
from http.client import HTTPException
from typing import Any, NamedTuple

from requests import PreparedRequest, RequestException
from requests.adapters import HTTPAdapter
from urllib3.util import wait_for_read

from webhooks.destinations.http import addresses, proxy
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.responses import MAX_BYTES, Response
from webhooks.destinations.http.tls import Tls, tls_context

ERRORS = (RequestException, HTTPException, OSError, addresses.AddressRefused)
_BODY_BYTES = 4096
_BODY_SECONDS = 1
_MAY_BE_CLOSED = suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError)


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


class Connection:
    """On a socket that is opened here. It serves one request at a time, and never reopens."""

    def __init__(self, route: Route, deadline: Deadline) -> None:
        host = f"[{route.host}]" if ":" in route.host else route.host.rstrip(".")
        self._host = host if route.port == (443 if route.tls else 80) else f"{host}:{route.port}"
        self._socket = _open(route, deadline)
        self._socket.settimeout(None)  # from here on, each request's deadline bounds the waiting
        self._max_bytes = MAX_BYTES
        self.is_closed = False

    @property
    def is_quiet(self) -> bool:
        """The receiver has neither closed it nor written to it since its last answer."""
        return not wait_for_read(self._socket, timeout=0)

    def close(self) -> None:
        self.is_closed = True
        self._socket.close()

    def post(self, path: str, headers: dict[str, str], body: bytes, deadline: Deadline) -> Answer:
        """Raises one of `ERRORS`. The connection stays open only if it is fit for another request."""
        deadline.socket, is_fit = self._socket, False
        try:
            response: Any = _adapter.send(_Request(self, "POST", path, headers, body), stream=True)
            if deadline.has_cut_off:  # a head that was cut short looks complete
                raise TimeoutError
            # The status has decided. The body is read for the log, and to keep the connection.
            deadline.shorten(_BODY_SECONDS)
            try:
                start = response.read(_BODY_BYTES)
            except ERRORS:
                start = b""
            is_fit = response.leaves_connection_fit and not deadline.has_cut_off
        finally:
            deadline.socket = None
            if not is_fit:
                self.close()
        return _answer(response, start)

    def fetch(
        self, method: str, path: str, headers: dict[str, str], body: bytes, deadline: Deadline, max_bytes: int
    ) -> Answer:
        """Reads the whole body or raises one of `ERRORS`, and closes the connection."""
        self._max_bytes += max_bytes
        deadline.socket = self._socket
        try:
            response: Any = _adapter.send(_Request(self, method, path, headers, body), stream=True)
            whole = response.read(max_bytes + 1)
        finally:
            deadline.socket = None
            self.close()
        if deadline.has_cut_off:
            raise TimeoutError
        if len(whole) > max_bytes or not response.is_complete:
            raise HTTPException("The body is too long, or was cut short.")
        return _answer(response, whole)._replace(body=whole)

    def urlopen(self, method: str, url: str, body: bytes | None, headers: dict[str, str], **_options: Any) -> Response:
        """What requests calls, in place of a urllib3 pool. That would encode the path anew, and break a signed URL."""
        lines = [f"{method} {url} HTTP/1.1", f"Host: {self._host}", "Accept-Encoding: identity"]
        lines += map(": ".join, headers.items())
        if not "".join(lines).isprintable():
            raise ValueError("The path or a header holds a line break or another control character.")
        # In one piece, which spares both sides a system call and a TLS record.
        whole = b"%b\r\n\r\n%b" % ("\r\n".join(lines).encode("latin-1"), body or b"")
        # A receiver may answer, or turn the client certificate down, and close before it has read all.
        with _MAY_BE_CLOSED:
            self._socket.sendall(whole)
        return Response(self._socket, self._max_bytes)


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


def _answer(response: Response, body: bytes) -> Answer:
    headers = response.headers
    text = _text(body, headers.get(b"content-type", b"")) if body and not headers.get(b"content-encoding") else ""
    return Answer(response.status, text, headers.get(b"retry-after", b"").decode("latin-1"))


def _text(body: bytes, content_type: bytes) -> str:
    try:
        return body.decode(_charset(content_type[:200]), errors="replace")
    except (LookupError, ValueError, TypeError):  # no character set that exists, or one that `email` trips over
        return body.decode(errors="replace")


@lru_cache(maxsize=256)
def _charset(content_type: bytes) -> str:
    declared = Message()
    declared["Content-Type"] = content_type.decode("latin-1")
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
