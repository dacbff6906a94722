"""Loading the next deliveries of leased endpoints, and deciding which of them may be sent."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from tenants.db import clock
from tenants.db.sql import Statement, rows
from tenants.ids import public_id
from tenants.times import rfc3339
from webhooks.destinations.config import load_configs
from webhooks.destinations.interface import Message
from webhooks.dispatch import scheduling
from webhooks.dispatch.attempts import LoadedDelivery, Outcome
from webhooks.dispatch.queues import EndpointQueue, Load
from webhooks.endpoints.who_receives_what import Access, access_of
from webhooks.events import catalog
from webhooks.models import EVENT_PREFIX, Delivery

_EARLIEST = Statement(
    """
    SELECT delivery.endpoint_id, delivery.id, next_attempt_at, failures, attempts, probe,
           event.id, type, livemode, created_at, data, personal, subject
    FROM ROWS(endpoints: id uuid) endpoint
    CROSS JOIN webhooks_delivery delivery ON delivery.id IN (
        SELECT id FROM webhooks_delivery
        WHERE endpoint_id = endpoint.id AND next_attempt_at <= %(now)s
            AND id NOT IN (SELECT id FROM ROWS(in_hand: id uuid) in_hand)
        ORDER BY next_attempt_at, id LIMIT %(prefetch)s
    )
    JOIN webhooks_event event ON event.id = delivery.event_id
    """,
    postgresql="""
    SELECT delivery.endpoint_id, delivery.id, next_attempt_at, failures, attempts, probe,
           event.id, type, livemode, created_at, data, personal, subject
    FROM ROWS(endpoints: id uuid) endpoint
    CROSS JOIN LATERAL (
        SELECT * FROM webhooks_delivery
        WHERE endpoint_id = endpoint.id AND next_attempt_at <= %(now)s
            AND id NOT IN (SELECT id FROM ROWS(in_hand: id uuid) in_hand)
        ORDER BY next_attempt_at, id LIMIT %(prefetch)s
    ) delivery
    JOIN webhooks_event event ON event.id = delivery.event_id
    """,
    prepared=True,
    by_index=True,
)
_ON_REQUEST = Statement(
    """
    SELECT delivery.endpoint_id, delivery.id, next_attempt_at, failures, attempts, probe,
           event.id, type, livemode, created_at, data, personal, subject
    FROM webhooks_delivery delivery JOIN webhooks_event event ON event.id = delivery.event_id
    WHERE delivery.id IN (SELECT delivery_id FROM webhooks_wakeup WHERE endpoint_id = ANY(%(ids)s))
        AND next_attempt_at <= %(now)s AND delivery.id NOT IN (SELECT id FROM ROWS(in_hand: id uuid) in_hand)
    """,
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


def fill(queues: Sequence[EndpointQueue]) -> None:
    """Give each queue its next deliveries, with access decided anew."""
    now = clock.now()
    resting = {queue for queue in queues if scheduling.is_resting(queue.schedule, now)}
    found = defaultdict(list)
    for row in [*_earliest([queue for queue in queues if queue not in resting], now), *_on_request(resting, now)]:
        found[row.endpoint_id].append(row)
    if not found:
        return
    # These are read after the deliveries, so that neither is older than any of them.
    decided_at = time.monotonic()
    configs, accesses = load_configs(found), access_of(found)
    for queue in queues:
        if access := accesses.get(queue.endpoint_id):
            to_send, not_to_send = [], []
            for row in sorted(found[queue.endpoint_id], key=lambda row: (row.due_at, row.delivery_id.int)):
                delivery, verdict = _delivery(row, queue.city_id, access), _verdict(row, access)
                if verdict == Delivery.Status.PENDING:
                    to_send.append(delivery)
                else:
                    not_to_send.append(Outcome(delivery, verdict))
            queue.fill(Load(configs[queue.endpoint_id], to_send, not_to_send, decided_at, queue in resting))


def _earliest(queues: Sequence[EndpointQueue], now: datetime) -> Iterable[_Row]:
    for prefetch in {queue.schedule.prefetch for queue in queues}:
        alike = [queue for queue in queues if queue.schedule.prefetch == prefetch]
        endpoints = _ids(queue.endpoint_id for queue in alike)
        in_hand = _ids(one for queue in alike for one in queue.in_hand)
        yield from _EARLIEST.fetch(_Row, endpoints=endpoints, in_hand=in_hand, prefetch=prefetch, now=now)


def _on_request(queues: Collection[EndpointQueue], now: datetime) -> Iterable[_Row]:
    if queues:
        in_hand = _ids(one for queue in queues for one in queue.in_hand)
        yield from _ON_REQUEST.fetch(_Row, ids=[queue.endpoint_id for queue in queues], in_hand=in_hand, now=now)


def _verdict(row: _Row, access: Access) -> Delivery.Status:
    if row.type == catalog.TEST_TYPE and not row.failures and not access.withdrawal:
        return Delivery.Status.PENDING  # even while disabled
    return access.verdict(row.type)


def _delivery(row: _Row, city_id: UUID, access: Access) -> LoadedDelivery:
    event_id = public_id(EVENT_PREFIX, row.event_id)
    message = Message(event_id, row.type, row.livemode, rfc3339(row.created_at), city_id, row.data)
    personal = (row.personal, row.subject) if row.personal and access.sees_personal(row.type) else ("", "")
    return LoadedDelivery(row.delivery_id, row.due_at, row.failures, row.attempts, row.probe, message, *personal)


def _ids(ids: Iterable[UUID]) -> str:
    return rows((one,) for one in ids)
