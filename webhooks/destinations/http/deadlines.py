"""The deadline of a whole attempt.

Socket timeouts count per read, so a receiver that drips bytes defeats them. A watchdog shuts the socket down instead.
"""

import socket
import threading
import time
from contextlib import suppress
from typing import Self

_TICK_SECONDS = 0.05

_running: set["Deadline"] = set()
_lock = threading.Lock()
_watching = False


class Deadline:
    """Inside its `with` block, the watchdog shuts `socket` down once the time is up."""

    def __init__(self, seconds: float) -> None:
        self.ends_at = time.monotonic() + seconds
        self.socket: socket.socket | None = None
        self.has_cut_off = False

    def __enter__(self) -> Self:
        global _watching
        with _lock:
            _running.add(self)
            start, _watching = not _watching, True
        if start:
            threading.Thread(target=_watch, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        _running.remove(self)

    @property
    def seconds_left(self) -> float:
        return max(self.ends_at - time.monotonic(), 0.001)

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self.ends_at

    def shorten(self, seconds_left: float) -> None:
        self.ends_at = min(self.ends_at, time.monotonic() + seconds_left)


def _watch() -> None:
    """Ends when no attempt is running, so that an idle worker sleeps."""
    global _watching
    while True:
        time.sleep(_TICK_SECONDS)
        with _lock:
            if not (deadlines := _running.copy()):
                _watching = False
                return
        now = time.monotonic()
        for deadline in deadlines:
            if deadline.ends_at <= now and (overdue := deadline.socket):
                deadline.has_cut_off = True
                with suppress(OSError):
                    # The plain socket's method, as the TLS one would pull its state from under the reader.
                    socket.socket.shutdown(overdue, socket.SHUT_RDWR)
