"""Claiming: find the endpoints with something due, lease some of them, and load their next deliveries.

A claim leases the endpoint, not each delivery. That makes the cap on open requests exact across workers, and
spares every delivery a write. A crashed worker's lease just runs out.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.utils import timezone

from tenants.encryption import decrypt
from tenants.ids import public_id
from tenants.sql import Statement, rows
from tenants.times import rfc3339
from webhooks import catalog
from webhooks.access import Access, access_of
from webhooks.dispatch.attempts import Job, Outcome, Target
from webhooks.dispatch.lanes import OpenLane
from webhooks.models import EVENT_PREFIX, Delivery, join_fields
from webhooks.profiles import PROFILES, Message, Secret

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
    SELECT lane.endpoint_id, lane.municipality_id, lane.batch_size
    FROM waiting CROSS JOIN webhooks_lane lane
    WHERE lane.endpoint_id = waiting.endpoint_id AND waiting.due_at <= %(due_by)s AND {is_free}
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

_TARGETS = Statement(
    """
    SELECT endpoint.id, url, profile, secret, CASE WHEN previous_secret_expires_at > %(now)s THEN previous_secret END,
           headers_json, application_id
    FROM webhooks_endpoint endpoint WHERE id = ANY(%(ids)s)
    """,
    prepared=True,
    by_index=True,
)

_EARLIEST = """
    FROM webhooks_delivery WHERE endpoint_id = wanted.id AND next_attempt_at <= %(now)s
        AND id NOT IN (SELECT id FROM ROWS(in_hand: id uuid) in_hand)
    ORDER BY next_attempt_at, id LIMIT %(size)s
"""
_BATCH = """
    SELECT delivery.endpoint_id, delivery.id, next_attempt_at, failures, attempts, probe,
           event.id, type, livemode, created_at, data, personal, subject
    FROM ROWS(ids: id uuid) wanted {deliveries} JOIN webhooks_event event ON event.id = delivery.event_id
"""
_NEXT = Statement(
    _BATCH.format(deliveries=f"CROSS JOIN webhooks_delivery delivery ON delivery.id IN (SELECT id {_EARLIEST})"),
    postgresql=_BATCH.format(deliveries=f"CROSS JOIN LATERAL (SELECT * {_EARLIEST}) delivery"),
    prepared=True,
    by_index=True,
)


class DueLane(NamedTuple):
    endpoint_id: UUID
    city_id: UUID
    batch_size: int


class _Row(NamedTuple):
    endpoint_id: UUID
    delivery_id: UUID
    due_at: datetime
    failures: int
    attempts: str
    probe: str
    event_id: UUID
    type: str
    livemode: bool
    created_at: datetime
    data: str
    personal: str
    subject: str


def due_lanes(holder: str = "nobody", overdue: timedelta = timedelta()) -> list[DueLane]:
    """The endpoints with something due that are free or the holder's own, longest unserved first."""
    now = timezone.now()
    return _DUE.fetch(DueLane, holder=holder, now=now, due_by=now - overdue)


def lease(holder: str, endpoint_ids: Iterable[UUID]) -> list[OpenLane]:
    """Gives those that no other worker took in the meantime."""
    now = timezone.now()
    taken = _TAKE.fetch(
        tuple[UUID, UUID, int, int, bool], holder=holder, now=now, until=now + LEASE, ids=list(endpoint_ids)
    )
    return [OpenLane(*row) for row in taken]


def load_batches(lanes: Sequence[OpenLane]) -> None:
    """Give each lane its next deliveries, with access decided anew."""
    loaded_at, now = time.monotonic(), timezone.now()
    found = _next_rows(lanes, now)
    if not found:
        return
    # Read after the deliveries, so that neither is older than any of them.
    accesses, targets = access_of(found), _targets(found, now)
    for lane in lanes:
        if access := accesses.get(lane.endpoint_id):
            jobs, settled = [], []
            for row in sorted(found[lane.endpoint_id], key=lambda row: (row.due_at, row.delivery_id.int)):
                verdict = _verdict(row, access)
                job = _job(row, lane.city_id, with_personal=bool(row.personal) and access.sees_personal(row.type))
                if verdict == Delivery.Status.PENDING:
                    jobs.append(job)
                else:
                    settled.append(Outcome(job, verdict))
            lane.load(targets[lane.endpoint_id], jobs, settled, loaded_at)


def _next_rows(lanes: Sequence[OpenLane], now: datetime) -> dict[UUID, list[_Row]]:
    found = defaultdict(list)
    for size in {lane.batch_size for lane in lanes}:
        alike = [lane for lane in lanes if lane.batch_size == size]
        in_hand = _ids(one for lane in alike for one in lane.in_hand)
        for row in _NEXT.fetch(_Row, ids=_ids(lane.endpoint_id for lane in alike), in_hand=in_hand, size=size, now=now):
            found[row.endpoint_id].append(row)
    return found


def _verdict(row: _Row, access: Access) -> Delivery.Status:
    if row.type == catalog.TEST_TYPE and not row.failures and not access.withdrawal:
        return Delivery.Status.PENDING  # even while disabled
    return access.verdict(row.type)


def _job(row: _Row, city_id: UUID, *, with_personal: bool) -> Job:
    data = join_fields(row.data, decrypt(row.personal)) if with_personal else row.data
    event_id = public_id(EVENT_PREFIX, row.event_id)
    message = Message(event_id, row.type, row.livemode, rfc3339(row.created_at), city_id, data)
    subject = row.subject if with_personal else ""
    return Job(row.delivery_id, row.due_at, row.failures, row.attempts, row.probe, message, subject)


def _targets(endpoint_ids: Collection[UUID], now: datetime) -> dict[UUID, Target]:
    found = _TARGETS.fetch(tuple[UUID, str, str, str, str | None, str, UUID | None], ids=list(endpoint_ids), now=now)
    return {row[0]: _target(*row[1:]) for row in found}


@lru_cache(maxsize=4096)  # keyed by the encrypted values, so a change is seen at once
def _target(
    url: str, profile: str, secret: str, previous: str | None, headers: str, application: UUID | None
) -> Target:
    secrets = [Secret(decrypt(token)) for token in (secret, previous) if token]
    return Target(url, PROFILES[profile], secrets, msgspec.json.decode(decrypt(headers) or "{}"), application)


def _ids(ids: Iterable[UUID]) -> str:
    return rows((one,) for one in ids)
