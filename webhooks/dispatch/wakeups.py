"""How a commit reaches a waiting worker: LISTEN on PostgreSQL, a cheap poll on SQLite."""

import select
import time
from collections.abc import Sequence
from typing import Any

from django.db import connection

_CHANNEL = "stadttor_deliveries"
_SQLITE_POLL = 0.025  # trades an idle worker's processor time against the delay of a first event

NOTIFY = f"SELECT pg_notify('{_CHANNEL}', '')"


def notify() -> None:
    """Takes effect when the present transaction commits."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(NOTIFY)


class Listener:
    """Listens on this thread's database connection."""

    def __init__(self) -> None:
        self._raw: Any = None
        self._data_version = None

    def wait(self, seconds: float, files: Sequence[int] = ()) -> None:
        """Return when a delivery may have been committed, one of the files is readable, or the time is up."""
        connection.ensure_connection()
        with connection.wrap_database_errors:
            if connection.vendor == "postgresql":
                self._wait_for_notification(seconds, files)
            else:
                self._wait_for_change(seconds, files)

    def _wait_for_notification(self, seconds: float, files: Sequence[int]) -> None:
        if self._raw is not connection.connection:
            self._raw = connection.connection
            self._raw.execute(f"LISTEN {_CHANNEL}")  # and return, since something may have been missed
        elif not list(self._raw.notifies(timeout=0)):
            _readable([self._raw.fileno(), *files], seconds)
            list(self._raw.notifies(timeout=0))

    def _wait_for_change(self, seconds: float, files: Sequence[int]) -> None:
        raw, end = connection.connection, time.monotonic() + seconds
        while (version := raw.execute("PRAGMA data_version").fetchone()) == self._data_version:
            left = end - time.monotonic()
            if left <= 0 or _readable(files, min(left, _SQLITE_POLL)):
                break
        self._data_version = version

    def close(self) -> None:
        """PostgreSQL would keep every notification for a connection that no longer reads them."""
        if self._raw is not None and not self._raw.closed:
            with connection.wrap_database_errors:
                self._raw.execute(f"UNLISTEN {_CHANNEL}")
        self._raw = None


def _readable(files: Sequence[int], seconds: float) -> bool:
    poller = select.poll()
    for file in files:
        poller.register(file, select.POLLIN)
    return bool(poller.poll(seconds * 1000))
