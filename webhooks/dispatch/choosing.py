"""Which deliveries come next for an endpoint that has an order, a rate or batches."""

from datetime import datetime
from itertools import takewhile
from uuid import UUID

from tenants import jobs
from tenants.context import city_context
from webhooks.destinations.interface import Limits
from webhooks.dispatch import rows, scheduling
from webhooks.dispatch.line import Front, front_of_line
from webhooks.dispatch.queues import EndpointQueue
from webhooks.dispatch.rows import Row
from webhooks.events import feed
from webhooks.models import Delivery


def next_rows(queue: EndpointQueue, limits: Limits, now: datetime, *, is_disabled: bool) -> list[Row] | None:
    """In the order in which they are to be sent. With None, the endpoint now rests until its batch has gathered."""
    if _waits_for_outcomes(queue, limits):
        return []
    count = scheduling.load_size(limits, queue.schedule, now)
    if limits.ordered and not is_disabled:
        in_turn = _from_line(queue, count, now)
    else:  # for a disabled endpoint they are only to be held, which needs no order and no rate
        queue.learn(blocker_id=None)
        count = max(count, scheduling.MAX_PREFETCH) if is_disabled else count
        in_turn = rows.earliest_in_turn(queue.endpoint_id, queue.in_hand, count, now)
    if not is_disabled and (until := _gathers_until(in_turn, limits, now)):
        queue.learn(not_before=until)
        return None
    return rows.out_of_turn(queue.endpoint_id, queue.in_hand, now) + in_turn


def on_request(queue: EndpointQueue, limits: Limits, now: datetime) -> list[Row]:
    """What goes although the endpoint rests."""
    if _waits_for_outcomes(queue, limits):
        return []
    found = rows.on_request([queue.endpoint_id], queue.in_hand, now)
    return [row for row in found if row.out_of_turn or not limits.ordered]


def _waits_for_outcomes(queue: EndpointQueue, limits: Limits) -> bool:
    """What comes next in a line depends on how those in hand end."""
    return limits.ordered and bool(queue.in_hand)


def _from_line(queue: EndpointQueue, count: int, now: datetime) -> list[Row]:
    def front(count: int) -> Front:
        return front_of_line(queue.city_id, queue.endpoint_id, queue.schedule.settled_through, count)

    def is_blocked(found: Front) -> bool:
        return bool(found.rows) and not ((due_at := found.rows[0].due_at) and due_at <= now)

    # Each new event wakes a blocked endpoint, and a look at the first in line is enough then.
    if not (queue.schedule.blocker_id and is_blocked(found := front(1))):
        found = front(count)
        if found.is_whole and len(found.rows) < count and not is_blocked(found):
            _assign_positions(queue.city_id)
            found = front(count)
    blocker_id = found.rows[0].delivery_id if is_blocked(found) else None
    queue.learn(settled_through=found.settled_through, blocker_id=blocker_id)
    # Once the first is due, so are those that failed in one batch with it.
    return [] if blocker_id else list(takewhile(lambda row: row.status == Delivery.Status.PENDING, found.rows))


def _assign_positions(city_id: UUID) -> None:
    """Like any reader of the feed. The rest of a burst is left to another process, which works while this one sends."""
    with city_context(city_id):
        more_waiting = feed.assign_positions()
    if more_waiting:
        jobs.run_soon(feed.assign_all_positions)


def _gathers_until(found: list[Row], limits: Limits, now: datetime) -> datetime | None:
    if limits.gather and 0 < len(found) < limits.batch_size and not found[0].failures:
        until = (found[0].due_at or now) + limits.gather
        return until if until > now else None
    return None
