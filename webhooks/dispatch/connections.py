"""urllib3's connections, made to follow the address rule and the attempt's deadline."""

import http.client
import queue
import socket
import ssl
import threading
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection

from webhooks import addresses
from webhooks.dispatch.deadlines import current_flight

_MAX_KEPT = 1500  # a TLS connection holds about 50 kB

_connections: WeakSet["_Connection"] = WeakSet()


class _Response(http.client.HTTPResponse):
    def _read_status(self) -> tuple[str, int, str]:
        """Skip interim answers. http.client takes 103 for the final one, and credits the real one to the next."""
        while True:
            line: tuple[str, int, str] = super()._read_status()  # type: ignore[misc]
            if not 102 <= line[1] < 200:
                return line
            http.client.parse_headers(self.fp)


class _Connection(HTTPConnection):
    response_class = _Response
    scheme = "http"

    def _new_conn(self) -> socket.socket:
        """Resolve once, check every address, and connect to what was checked."""
        flight = current_flight()
        flight.opened_connection, flight.socket = True, None
        *others, last = addresses.resolve(self.scheme, self._dns_host, flight.seconds_left)
        for address in others:
            with suppress(OSError):
                return self._connect_to(address, flight.seconds_left / 3)
        return self._connect_to(last, flight.seconds_left)

    def _connect_to(self, address: str, seconds: float) -> socket.socket:
        sock = socket.create_connection((address, self.port), seconds)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(current_flight().seconds_left)  # bounds the TLS handshake as a whole
        _connections.add(self)
        return sock

    def request(self, *args: Any, **options: Any) -> None:
        flight = current_flight()
        if flight.needs_new_connection and not flight.opened_connection:
            self.close()
        if self.sock is None:
            self.connect()
        flight.socket = self.sock
        self._unsent: list[bytes] = []
        super().request(*args, **options)
        super().send(b"".join(self._unsent))  # head and body in one packet
        self._unsent.clear()

    def send(self, data: Any) -> None:
        self._unsent.append(data)


class _SecureSocket(ssl.SSLSocket):
    def settimeout(self, value: float | None) -> None:
        """urllib3 sets it twice per request, and each system call hands the interpreter to another thread."""
        if value != self.gettimeout():
            super().settimeout(value)


class _SecureConnection(_Connection, HTTPSConnection):
    scheme = "https"


class _Idle(queue.LifoQueue[Any]):
    """Keeps every connection that comes back. `Pools` bounds them all together."""

    def __init__(self, _maxsize: int) -> None:
        super().__init__()


class _Pool(HTTPConnectionPool):
    QueueCls: Any = _Idle
    ConnectionCls = _Connection


class _SecurePool(HTTPSConnectionPool):
    QueueCls: Any = _Idle
    ConnectionCls = _SecureConnection


class Pools:
    """A pool per host. Past a limit all are dropped, which bounds memory however many hosts there are."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self._context = context
        context.sslsocket_class = _SecureSocket
        self._lock = threading.Lock()
        self._pools: dict[tuple[str, str, int], HTTPConnectionPool] = {}

    def pool_for(self, destination: addresses.Destination) -> HTTPConnectionPool:
        origin = scheme, host, port = destination[:3]
        if (pool := self._pools.get(origin)) and len(_connections) <= _MAX_KEPT:
            return pool
        with self._lock:
            if max(len(_connections), len(self._pools)) > _MAX_KEPT:
                self._pools.clear()  # a pool closes its connections once its last request has ended
                _connections.clear()
            if origin not in self._pools:
                self._pools[origin] = (
                    _SecurePool(host, port, ssl_context=self._context) if scheme == "https" else _Pool(host, port)
                )
            return self._pools[origin]
