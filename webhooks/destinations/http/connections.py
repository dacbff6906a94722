"""A connection to a receiver: opened under the address rule, and then used through requests and urllib3.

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

import certifi
import urllib3
from requests import PreparedRequest, RequestException
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection

from webhooks.destinations.http import addresses
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.responses import BoundedResponse

ERRORS = (RequestException, HTTPException, urllib3.exceptions.HTTPError, OSError, addresses.AddressRefused)
_BODY_BYTES = 4096
_BODY_SECONDS = 1


class Tls(NamedTuple):
    """All that goes into a TLS context."""

    ca_bundle: str
    """A file of roots that are trusted beside the public ones."""


class Route(NamedTuple):
    """All that goes into opening a connection. Requests share one only if their routes are equal."""

    host: str
    port: int
    tls: Tls | None


class Answer(NamedTuple):
    status: int
    text: str
    """The start of the body, unless that is compressed."""
    retry_after: str


@lru_cache(maxsize=64)
def tls_context(tls: Tls) -> ssl.SSLContext:
    """Checks certificates as curl does.

    `ssl.create_default_context` is stricter from Python 3.13 on, and refuses an authority that was made with a plain
    `openssl req -x509`.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(["http/1.1"])
    for roots in filter(None, [certifi.where(), tls.ca_bundle]):
        context.load_verify_locations(roots)
    return context


class Connection(HTTPConnection):
    """urllib3's connection, on a socket that is opened here. It serves one request at a time, and never reopens."""

    response_class = BoundedResponse

    def __init__(self, route: Route, deadline: Deadline) -> None:
        super().__init__(route.host, route.port, timeout=None)
        self.default_port = 443 if route.tls else 80  # type: ignore[misc]  # which the Host header leaves out
        self.sock = self._socket = _open(route, deadline)

    def post(self, path: str, headers: dict[str, str], body: bytes, deadline: Deadline) -> Answer:
        """Raises one of `ERRORS`. The connection stays open only if it is fit for another request."""
        deadline.socket, is_fit = self._socket, False
        try:
            response: Any = _adapter.send(_Request(self, path, headers, body), stream=True)
            try:
                if deadline.has_cut_off:  # a head that was cut short looks complete
                    raise TimeoutError
                # The status has decided. The body is read for the log, and to keep the connection.
                deadline.shorten(_BODY_SECONDS)
                start = b""
                with suppress(*ERRORS):
                    start = response.read(_BODY_BYTES, decode_content=False)
                    is_fit = response.isclosed() and response.status >= 200 and not deadline.has_cut_off
            finally:
                response.close()
        finally:
            deadline.socket = None
            if not is_fit:
                self.close()
        return Answer(response.status, _text(start, response.headers), response.headers.get("Retry-After", ""))

    def urlopen(self, method: str, url: str, body: bytes, headers: dict[str, str], **_options: Any) -> Any:
        """What requests calls, in place of a urllib3 pool. That would encode the path anew, and break a signed URL."""
        with suppress(BrokenPipeError, ConnectionResetError):  # a receiver may answer and close before it has read all
            self.request(method, url, body, headers, preload_content=False)
        return self.getresponse()


def _open(route: Route, deadline: Deadline) -> socket.socket:
    """Resolve once, check every address, and connect to what was checked."""
    *others, last = addresses.resolve("https" if route.tls else "http", route.host, deadline.seconds_left)
    for address in others:
        with suppress(OSError):
            plain = socket.create_connection((address, route.port), deadline.seconds_left / 3)
            break
    else:
        plain = socket.create_connection((last, route.port), deadline.seconds_left)
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if route.tls is None:
        return plain
    plain.settimeout(deadline.seconds_left)  # bounds the handshake as a whole
    return tls_context(route.tls).wrap_socket(plain, server_hostname=route.host.rstrip("."))


def _text(body: bytes, headers: urllib3.HTTPHeaderDict) -> str:
    if not body or "Content-Encoding" in headers:
        return ""
    declared = Message()
    declared["Content-Type"] = headers.get("Content-Type", "")
    try:
        return body.decode(declared.get_content_charset("utf-8"), errors="replace")
    except (LookupError, ValueError):  # the receiver named no character set that exists
        return body.decode(errors="replace")


class _Request(PreparedRequest):
    def __init__(self, connection: Connection, path: str, headers: dict[str, str], body: bytes) -> None:
        self.connection, self.method, self.url, self.body = connection, "POST", path, body
        self.headers = {**headers, "Content-Length": str(len(body))}  # type: ignore[assignment]


class _Adapter(HTTPAdapter):
    """Sends on the request's own connection, which has been verified, and returns urllib3's response as it is."""

    def get_connection_with_tls_context(self, request: Any, *args: Any, **options: Any) -> Any:
        return request.connection

    def request_url(self, request: Any, proxies: Any) -> Any:
        return request.url

    def cert_verify(self, *args: Any) -> None:
        pass

    def build_response(self, request: Any, response: Any) -> Any:
        return response


_adapter = _Adapter()
