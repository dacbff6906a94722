"""The deadline of a whole attempt.

Socket timeouts count per read, so a receiver that drips bytes defeats them. A watchdog shuts the socket down instead.
"""

import socket
import threading
import time
from contextlib import suppress
from typing import Self

_TICK = 0.05

_flights: dict[int, "Flight"] = {}
_lock = threading.Lock()
_watching = False


class Flight:
    """The attempt that this thread is making."""

    def __init__(self, seconds: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.socket: socket.socket | None = None
        self.cut_off = False
        self.opened_connection = False
        self.needs_new_connection = False

    def __enter__(self) -> Self:
        global _watching
        with _lock:
            _flights[threading.get_ident()] = self
            start, _watching = not _watching, True
        if start:
            threading.Thread(target=_watch, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        del _flights[threading.get_ident()]

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.001)


def current_flight() -> Flight:
    return _flights[threading.get_ident()]


def _watch() -> None:
    """Ends when nothing is in flight, so that an idle worker sleeps."""
    global _watching
    while True:
        time.sleep(_TICK)
        with _lock:
            if not (flights := list(_flights.copy().values())):
                _watching = False
                return
        now = time.monotonic()
        for flight in flights:
            if flight.deadline <= now and flight.socket and not flight.cut_off:
                flight.cut_off = True
                with suppress(OSError):
                    # The plain socket's method, as the TLS one would pull its state from under the reader.
                    socket.socket.shutdown(flight.socket, socket.SHUT_RDWR)
