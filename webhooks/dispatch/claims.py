"""Claiming: find the endpoints with something due, and lease some of them.

A claim leases the endpoint, not each delivery. That makes the cap on open requests exact across workers, and
spares every delivery a write. A crashed worker's lease just runs out.
"""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from tenants.db.sql import Statement
from webhooks.dispatch.lanes import OpenLane

LEASE = timedelta(seconds=15)

_IS_FREE = "(lane.leased_until <= %(now)s OR lane.holder = %(holder)s)"
_FIRST_WAITING = """
    SELECT {columns} FROM webhooks_delivery WHERE next_attempt_at IS NOT NULL AND endpoint_id > waiting.endpoint_id
    ORDER BY endpoint_id, next_attempt_at LIMIT 1
"""
# Hops through the index from each endpoint's earliest delivery to the next endpoint's, so the cost is the same
# behind a backlog of a million.
_HOP = """
    WITH RECURSIVE waiting (endpoint_id, due_at) AS ({hops})
    SELECT lane.endpoint_id, lane.municipality_id, lane.batch_size, lane.pace, {is_free},
           lane.holder <> %(holder)s AND lane.leased_until >= waiting.due_at AND lane.leased_until > %(lately)s
    FROM waiting CROSS JOIN webhooks_lane lane
    WHERE lane.endpoint_id = waiting.endpoint_id AND waiting.due_at <= %(due_by)s
    ORDER BY lane.leased_until
"""
_DUE = Statement(
    _HOP.format(
        is_free=_IS_FREE,
        hops=f"""
        SELECT '', NULL UNION ALL SELECT first.endpoint_id, first.next_attempt_at FROM waiting
        JOIN webhooks_delivery first ON first.id = ({_FIRST_WAITING.format(columns="id")})
        """,
    ),
    postgresql=_HOP.format(
        is_free=_IS_FREE,
        hops=f"""
        SELECT '{UUID(int=0)}'::uuid, NULL::timestamptz UNION ALL SELECT first.* FROM waiting, LATERAL (
            {_FIRST_WAITING.format(columns="endpoint_id, next_attempt_at")}
        ) first
        """,
    ),
    prepared=True,
    by_index=True,
)

_LEASE = """
    UPDATE webhooks_lane SET holder = %(holder)s, leased_until = %(until)s WHERE endpoint_id IN (
        SELECT endpoint_id FROM webhooks_lane lane WHERE endpoint_id = ANY(%(ids)s) AND {is_free} {locking}
    ) RETURNING endpoint_id, municipality_id, batch_size, pace, narrowed
"""
_TAKE = Statement(
    _LEASE.format(is_free=_IS_FREE, locking=""),
    postgresql=_LEASE.format(is_free=_IS_FREE, locking="FOR NO KEY UPDATE OF lane SKIP LOCKED"),
    prepared=True,
    by_index=True,
)


class DueLane(NamedTuple):
    endpoint_id: UUID
    city_id: UUID
    batch_size: int
    pace: int
    is_free: bool
    """Leased by nobody, or by the asker."""
    left_by_another: bool
    """Another drain has lately worked on this backlog, and has a connection open for it."""


def due_lanes(holder: str = "nobody", overdue: timedelta = timedelta()) -> list[DueLane]:
    """The endpoints with something due, longest unserved first."""
    now = timezone.now()
    return _DUE.fetch(DueLane, holder=holder, now=now, due_by=now - overdue, lately=now - LEASE)


def lease(holder: str, endpoint_ids: Iterable[UUID]) -> list[OpenLane]:
    """Gives those that no other worker took in the meantime."""
    now = timezone.now()
    taken = _TAKE.fetch(
        tuple[UUID, UUID, int, int, bool], holder=holder, now=now, until=now + LEASE, ids=list(endpoint_ids)
    )
    return [OpenLane(*row) for row in taken]
