"""Loading the next deliveries of leased endpoints, and deciding which of them may be sent."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from tenants.db.sql import Statement, rows
from tenants.ids import public_id
from tenants.times import rfc3339
from webhooks.dispatch.attempts import Job, Outcome, Target
from webhooks.dispatch.lanes import OpenLane
from webhooks.endpoints.who_receives_what import Access, access_of
from webhooks.events import catalog
from webhooks.models import EVENT_PREFIX, Delivery
from webhooks.profiles import Message

_TARGETS = Statement(
    """
    SELECT endpoint.id, url, profile, secret, CASE WHEN previous_secret_expires_at > %(now)s THEN previous_secret END,
           headers_json, application_id, revision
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


def load_batches(lanes: Sequence[OpenLane]) -> None:
    """Give each lane its next deliveries, with access decided anew."""
    loaded_at, now = time.monotonic(), timezone.now()
    found = _next_rows(lanes, now)
    if not found:
        return
    # Read after the deliveries, so that neither is older than any of them.
    accesses = access_of(found)
    targets = {target.endpoint_id: target for target in _TARGETS.fetch(Target, ids=list(found), now=now)}
    for lane in lanes:
        if access := accesses.get(lane.endpoint_id):
            jobs, settled = [], []
            for row in sorted(found[lane.endpoint_id], key=lambda row: (row.due_at, row.delivery_id.int)):
                verdict = _verdict(row, access)
                job = _job(row, lane.city_id, access)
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


def _job(row: _Row, city_id: UUID, access: Access) -> Job:
    event_id = public_id(EVENT_PREFIX, row.event_id)
    message = Message(event_id, row.type, row.livemode, rfc3339(row.created_at), city_id, row.data)
    personal = (row.personal, row.subject) if row.personal and access.sees_personal(row.type) else ("", "")
    return Job(row.delivery_id, row.due_at, row.failures, row.attempts, row.probe, message, *personal)


def _ids(ids: Iterable[UUID]) -> str:
    return rows((one,) for one in ids)
