"""Noticing that due work is not moving, and saying why.

A kind of work is stalled when some of it has been due for longer than its patience, and none of it has moved for as
long. So neither work that waits for a later time nor a long backlog that is being worked off counts.
"""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import connection
from django.utils import timezone
from django_q.models import Task

from tenants import totals
from tenants.context import all_cities
from tenants.db import clock

logger = logging.getLogger(__name__)

RECENT = timedelta(minutes=10)

# Neither a statement's text nor anything else that could hold a city's data.
_LONG_TRANSACTIONS = """
    SELECT pid, coalesce(host(client_addr), 'this machine'), state, extract(epoch FROM now() - xact_start)::int,
           pg_blocking_pids(pid)
    FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid()
      AND (xact_start < now() - interval '10 seconds' OR wait_event_type = 'Lock')
    ORDER BY xact_start LIMIT 10
"""
# Unlike pg_stat_activity, this shows the sessions of other roles too.
_LOCKED_TABLES = """
    SELECT pid, relation::regclass::text FROM pg_locks
    WHERE granted AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')
      AND locktype = 'relation' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    LIMIT 10
"""


class Work(NamedTuple):
    name: str
    patience: timedelta
    was_due_at: Callable[[datetime], bool]
    """Whether something that could have been done at that moment is still not done. All cities are in view."""
    moves_with: tuple[str, ...]
    """The counters in `totals` that rise when it moves."""
    likely_cause: Callable[[], str]
    """For the log, beside what the database tells."""
    waiting_since: Callable[[], datetime | None] | None = None
    """For messages: when the oldest unsent one was written, even if it waits for a retry."""


watched: list[Work] = []


def watch(work: Work) -> None:
    """Declare, in an app's `ready()`, work that `/readyz` and the metrics report on."""
    watched.append(work)


def stalled() -> list[Work]:
    now = clock.now()
    with all_cities():
        return [
            work
            for work in watched
            if not totals.changed_since(work.moves_with, now - work.patience) and work.was_due_at(now - work.patience)
        ]


def log_stalls() -> None:
    for work in stalled():
        causes = " ".join([*_held_locks(), *_failures(), work.likely_cause()])
        logger.error("No due %s moved for %d s. %s", work.name, work.patience.total_seconds(), causes)


def recent_failures() -> list[str]:
    """The function of each task that has lately ended with an exception."""
    failed = Task.objects.filter(success=False, stopped__gt=timezone.now() - RECENT)
    return list(failed.values_list("func", flat=True)[:1000])


def _failures() -> Iterator[str]:
    if names := sorted(set(recent_failures())):
        yield f"These tasks have lately failed, and the worker's log has the errors: {', '.join(names)}."


def _held_locks() -> Iterator[str]:
    if connection.vendor != "postgresql":
        return
    with connection.cursor() as cursor:
        for pid, table in cursor.execute(_LOCKED_TABLES).fetchall():
            yield f"Database session {pid} has locked {table}."
        for pid, host, state, seconds, blockers in cursor.execute(_LONG_TRANSACTIONS).fetchall():
            doing = f"waits for a lock of session {blockers[0]}" if blockers else f"is {state}"
            yield f"Database session {pid} from {host} {doing}, {seconds} s into its transaction."
