"""How the send loop learns of new work. Whoever makes a delivery due calls `wake` or `wake_for` in that transaction.

The `Wakeup` row says which endpoint to look at. Its commit reaches a waiting loop through LISTEN on PostgreSQL,
where the notification names the endpoints, and through a cheap poll on SQLite.
"""

import re
import select
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import connection

from tenants.db import clock
from tenants.db.sql import Statement, rows
from webhooks.models import Delivery, Endpoint, EndpointState

_CHANNEL = "stadttor_deliveries"
_MOST_NAMED = 200  # a notification holds 8,000 bytes
_ID = re.compile(r"[0-9a-f]{32}")
_SQLITE_POLL = 0.025  # trades an idle worker's processor time against the delay of a first event

_INSERT = """
    INSERT INTO webhooks_wakeup (municipality_id, endpoint_id, due_at, delivery_id)
    SELECT * FROM ROWS(wakeups: city uuid, endpoint_id uuid, due_at timestamptz, delivery_id uuid) new
"""
_WAKE = Statement(
    _INSERT, postgresql=f"WITH new AS ({_INSERT}) SELECT pg_notify('{_CHANNEL}', %(named)s)", prepared=True
)


def wake(city_id: UUID, endpoint_ids: Iterable[UUID], due_at: datetime) -> None:
    """These endpoints have deliveries that are due from that time."""
    wake_in_cities(((city_id, one) for one in endpoint_ids), due_at)


def wake_in_cities(endpoints: Iterable[tuple[UUID, UUID]], due_at: datetime) -> None:
    """`wake` for endpoints of several cities, each given as its city's id and its own."""
    _add([(city_id, one, due_at, None) for city_id, one in endpoints])


def wake_for(delivery: Delivery) -> None:
    """Someone has asked for this delivery by hand, so it is sent even while its endpoint rests."""
    if due_at := delivery.next_attempt_at:
        _add([(delivery.municipality_id, delivery.endpoint_id, due_at, delivery.id)])


def _add(wakeups: Sequence[tuple[UUID, UUID, datetime, UUID | None]]) -> None:
    named = wakeups if len(wakeups) <= _MOST_NAMED else ()
    _WAKE.run(wakeups=rows(wakeups), named=" ".join([endpoint_id.hex for _city_id, endpoint_id, *_rest in named]))


def end_rest(endpoint: Endpoint) -> None:
    """For a receiver that is said to be back, or has been replaced. It starts gently, with one request at a time."""
    EndpointState.objects.filter(pk=endpoint.pk).update(not_before=None, one_at_a_time=True)
    wake(endpoint.municipality_id, [endpoint.pk], clock.now())


def note_new_options(endpoint: Endpoint, before: Endpoint) -> None:
    """What was waiting for the old rate or in the old line need not go on waiting."""
    if endpoint.max_per_minute != before.max_per_minute:
        EndpointState.objects.filter(pk=endpoint.pk).update(paced_until=None)
    if (endpoint.max_per_minute, endpoint.ordered) != (before.max_per_minute, before.ordered):
        wake(endpoint.municipality_id, [endpoint.pk], clock.now())


class Listener:
    """Listens on this thread's database connection."""

    def __init__(self) -> None:
        self._raw: Any = None
        self._data_version = None

    def wait(self, seconds: float, files: Sequence[int] = ()) -> set[UUID] | None:
        """Return when a delivery may have been committed, one of the files is readable, or the time is up.

        Gives the endpoints that have been woken since the last call, or None if it may be any.
        """
        connection.ensure_connection()
        with connection.wrap_database_errors:
            if connection.vendor == "postgresql":
                return self._wait_for_notification(seconds, files)
            return self._wait_for_change(seconds, files)

    def _wait_for_notification(self, seconds: float, files: Sequence[int]) -> set[UUID] | None:
        if self._raw is not connection.connection:
            self._raw = connection.connection
            self._raw.execute(f"LISTEN {_CHANNEL}")
            return None  # something may have been missed
        if not (received := list(self._raw.notifies(timeout=0))):
            _readable([self._raw.fileno(), *files], seconds)
            received = list(self._raw.notifies(timeout=0))
        named = [_ID.findall(payload) for payload in {notification.payload for notification in received}]
        return {UUID(one) for ids in named for one in ids} if all(named) else None

    def _wait_for_change(self, seconds: float, files: Sequence[int]) -> set[UUID] | None:
        raw, end = connection.connection, time.monotonic() + seconds
        while (version := raw.execute("PRAGMA data_version").fetchone()) == self._data_version:
            left = end - time.monotonic()
            if left <= 0 or _readable(files, min(left, _SQLITE_POLL)):
                return set()
        self._data_version = version
        return None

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
    return bool(poller.poll(max(seconds, 0) * 1000))
