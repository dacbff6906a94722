"""Claiming: find the endpoints that have something due, and lease some of them.

A claim leases the endpoint, not each delivery. That makes the cap on open requests exact across workers, and
spares every delivery a write. A crashed worker's lease just runs out.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from uuid import UUID

from tenants.db import clock
from tenants.db.sql import Statement
from webhooks.dispatch.queues import EndpointQueue
from webhooks.dispatch.scheduling import Schedule

LEASE = timedelta(seconds=15)
FAILING_AFTER = timedelta(seconds=5)
"""After this long without a success, an endpoint is for the loops that serve only failing ones."""

_IS_OWN_KIND = "(coalesce(failing_since <= %(failing_by)s, FALSE) = %(failing)s)"
_COLUMNS = f"""
    state.endpoint_id, municipality_id, prefetch, concurrency,
    (holder <> %(holder)s AND leased_until > %(lately)s AND coalesce(next_due_at <= leased_until, FALSE))
        OR NOT {_IS_OWN_KIND} AS comes_last
"""
_IS_DUE_BY = """(
    next_due_at <= %({moment})s
    OR (SELECT TRUE FROM webhooks_wakeup WHERE endpoint_id = state.endpoint_id AND due_at <= %({moment})s LIMIT 1)
)"""
# The other loops help out once a failing endpoint has gone unserved for as long as a lease: its own is full or frozen.
_IS_OF_KIND = f"""(
    {_IS_OWN_KIND}
    OR (%(helping)s AND leased_until <= %(lately)s AND coalesce(paced_until <= %(lately)s, TRUE)
        AND coalesce({_IS_DUE_BY.format(moment="lately")}, FALSE))
)"""
# An endpoint is due by its own row, or because of a wake-up. Both are found by index, so one that waits is not visited.
# `woken` steps from each endpoint's first wake-up to the next endpoint's, however many each of them has.
_DUE = Statement(
    f"""
    WITH RECURSIVE woken (endpoint_id) AS (
        SELECT (SELECT endpoint_id FROM webhooks_wakeup WHERE due_at <= %(due_by)s ORDER BY endpoint_id LIMIT 1)
        UNION ALL
        SELECT (SELECT endpoint_id FROM webhooks_wakeup WHERE due_at <= %(due_by)s AND endpoint_id > woken.endpoint_id
                ORDER BY endpoint_id LIMIT 1)
        FROM woken WHERE endpoint_id IS NOT NULL
    ), due AS (
        SELECT endpoint_id FROM woken
        UNION SELECT endpoint_id FROM webhooks_endpointstate WHERE next_due_at <= %(due_by)s AND leased_until <= %(now)s
    )
    SELECT {_COLUMNS} FROM due CROSS JOIN webhooks_endpointstate state
    WHERE state.endpoint_id = due.endpoint_id AND leased_until <= %(now)s AND coalesce(paced_until <= %(due_by)s, TRUE)
        AND {_IS_OF_KIND}
    ORDER BY leased_until
    """,
    prepared=True,
    by_index=True,
)
_DUE_AMONG = Statement(
    f"""
    SELECT {_COLUMNS}, (leased_until > %(now)s AND holder <> %(holder)s) OR NOT {_IS_OF_KIND}
    FROM webhooks_endpointstate state
    WHERE endpoint_id = ANY(%(ids)s) AND coalesce(paced_until <= %(now)s, TRUE) AND {_IS_DUE_BY.format(moment="now")}
    ORDER BY leased_until
    """,
    prepared=True,
    by_index=True,
)

_LEASE = Statement(
    """
    UPDATE webhooks_endpointstate SET holder = %(holder)s, leased_until = %(until)s
    WHERE endpoint_id = ANY(%(ids)s) AND (leased_until <= %(now)s OR holder = %(holder)s)
    RETURNING endpoint_id, municipality_id, prefetch, concurrency, one_at_a_time, not_before,
              paced_until, has_options, settled_through, blocker_id
    """,
    postgresql="""
    UPDATE webhooks_endpointstate SET holder = %(holder)s, leased_until = %(until)s
    WHERE endpoint_id IN (
        SELECT endpoint_id FROM webhooks_endpointstate
        WHERE endpoint_id = ANY(%(ids)s) AND (leased_until <= %(now)s OR holder = %(holder)s)
        FOR NO KEY UPDATE SKIP LOCKED
    )
    RETURNING endpoint_id, municipality_id, prefetch, concurrency, one_at_a_time, not_before,
              paced_until, has_options, settled_through, blocker_id
    """,
    prepared=True,
    by_index=True,
)


class _Leased(NamedTuple):
    endpoint_id: UUID
    city_id: UUID
    prefetch: int
    concurrency: int
    one_at_a_time: bool
    not_before: datetime | None
    paced_until: datetime | None
    has_options: bool
    settled_through: int
    blocker_id: UUID | None


class DueEndpoint(NamedTuple):
    endpoint_id: UUID
    city_id: UUID
    prefetch: int
    concurrency: int
    comes_last: bool = False
    """Another loop has lately worked on this backlog and has a connection open for it, or this one only helps out."""
    is_for_another: bool = False
    """Another loop has leased it, or it is for the other kind of loop."""

    @classmethod
    def of(cls, queue: EndpointQueue) -> "DueEndpoint":
        return cls(queue.endpoint_id, queue.city_id, queue.schedule.prefetch, queue.schedule.concurrency)


def due_endpoints(
    holder: str = "nobody", overdue: timedelta = timedelta(), *, failing: bool = False, can_help: bool = True
) -> list[DueEndpoint]:
    """The failing ones or the others, that no loop has leased. The one unserved for longest comes first."""
    now = clock.now()
    return _DUE.fetch(DueEndpoint, due_by=now - overdue, **_values(holder, failing, can_help, now))


def due_among(endpoint_ids: Iterable[UUID], holder: str, *, failing: bool, can_help: bool) -> list[DueEndpoint]:
    """The same for a few endpoints, those for another loop included."""
    return _DUE_AMONG.fetch(DueEndpoint, ids=list(endpoint_ids), **_values(holder, failing, can_help, clock.now()))


def _values(holder: str, failing: bool, can_help: bool, now: datetime) -> dict[str, Any]:
    moments = {"now": now, "lately": now - LEASE, "failing_by": now - FAILING_AFTER}
    return {"holder": holder, "failing": failing, "helping": can_help and not failing, **moments}


def lease(holder: str, endpoint_ids: Iterable[UUID]) -> list[EndpointQueue]:
    """An empty queue for each endpoint that no other loop has taken in the meantime."""
    now = clock.now()
    taken = _LEASE.fetch(_Leased, holder=holder, now=now, until=now + LEASE, ids=list(endpoint_ids))
    return [EndpointQueue(row.endpoint_id, row.city_id, Schedule(*row[2:]), leased_at=now) for row in taken]
