"""Loading the next deliveries of leased endpoints, and deciding which of them may be sent."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from uuid import UUID

from tenants.db import clock
from tenants.ids import public_id
from tenants.times import rfc3339
from webhooks.destinations.config import EndpointConfig, load_configs
from webhooks.destinations.interface import Limits, Message
from webhooks.destinations.kinds import destination_for
from webhooks.dispatch import choosing, rows, scheduling
from webhooks.dispatch.attempts import LoadedDelivery, Outcome
from webhooks.dispatch.batching import into_requests
from webhooks.dispatch.queues import EndpointQueue, Load
from webhooks.dispatch.rows import Row
from webhooks.endpoints.who_receives_what import Access, access_of
from webhooks.events import fields
from webhooks.models import EVENT_PREFIX, Delivery, Event


def fill(queues: Sequence[EndpointQueue]) -> None:
    """Give each queue its next deliveries, with access decided anew."""
    now = clock.now()
    # Decided once: a rest that begins during the load must not pass all of it off as asked for by hand.
    resting = {queue for queue in queues if scheduling.is_resting(queue.schedule, now)}
    found, chosen_by = _with_options([queue for queue in queues if queue.schedule.has_options], resting, now)
    for row in _plain([queue for queue in queues if queue.endpoint_id not in chosen_by], resting, now):
        found[row.endpoint_id].append(row)
    for queue in queues:
        queue.may_have_more = scheduling.is_resting(queue.schedule, now)
    if not found:
        return
    # These are read after the deliveries, so that neither is older than any of them.
    decided_at = time.monotonic()
    configs, accesses = load_configs(found), access_of(found, for_sending=True)
    for queue in queues:
        if access := accesses.get(queue.endpoint_id):
            config, its_rows = configs[queue.endpoint_id], found[queue.endpoint_id]
            limits = destination_for(config).limits
            if scheduling.has_options(limits) != queue.schedule.has_options:
                queue.learn(has_options=not queue.schedule.has_options)
            if queue.endpoint_id not in chosen_by:
                its_rows.sort(key=rows.by_due_time)
            # With options, a load that is not full may still leave some behind.
            queue.may_have_more |= queue.schedule.has_options or queue.endpoint_id in chosen_by
            # Rows that were chosen without knowing the present options are left, and chosen again in the next round.
            if not queue.schedule.has_options or chosen_by.get(queue.endpoint_id) == (config, access.disabled_by):
                to_send, not_to_send = _decide(its_rows, queue.city_id, access, limits, now)
                queue.fill(Load(config, into_requests(to_send, limits), not_to_send, decided_at, queue in resting))


def _plain(queues: Sequence[EndpointQueue], resting: set[EndpointQueue], now: datetime) -> Iterator[Row]:
    """Many endpoints share each statement."""
    resting = resting.intersection(queues)
    for prefetch in {queue.schedule.prefetch for queue in queues if queue not in resting}:
        alike = [queue for queue in queues if queue.schedule.prefetch == prefetch and queue not in resting]
        in_hand = (one for queue in alike for one in queue.in_hand)
        yield from rows.earliest((queue.endpoint_id for queue in alike), in_hand, prefetch, now)
    in_hand = (one for queue in resting for one in queue.in_hand)
    yield from rows.on_request([queue.endpoint_id for queue in resting], in_hand, now)


def _with_options(
    queues: Sequence[EndpointQueue], resting: set[EndpointQueue], now: datetime
) -> tuple[defaultdict[UUID, list[Row]], dict[UUID, tuple[EndpointConfig, str]]]:
    """Each endpoint's rows, and the configuration and the `disabled_by` by which they were chosen.

    Those that begin to rest, so as to gather a batch, are added to `resting`.
    """
    found: defaultdict[UUID, list[Row]] = defaultdict(list)
    if not (ids := [queue.endpoint_id for queue in queues]):
        return found, {}
    configs = load_configs(ids)
    chosen_by = {one: (configs[one], access.disabled_by) for one, access in access_of(ids, for_sending=True).items()}
    for queue in queues:
        if queue.endpoint_id in chosen_by:
            config, disabled_by = chosen_by[queue.endpoint_id]
            limits = destination_for(config).limits
            its_rows = (
                None if queue in resting else choosing.next_rows(queue, limits, now, is_disabled=bool(disabled_by))
            )
            if its_rows is None:
                resting.add(queue)
                its_rows = choosing.on_request(queue, limits, now)
            if its_rows:
                found[queue.endpoint_id] = its_rows
    return found, chosen_by


def _decide(
    found: Sequence[Row], city_id: UUID, access: Access, limits: Limits, now: datetime
) -> tuple[list[LoadedDelivery], list[Outcome]]:
    to_send, not_to_send, is_blocked = [], [], False
    of_type = {name: (access.verdict(name), access.sees_personal(name)) for name in {row.type for row in found}}
    for row in found:
        verdict, sees_personal = of_type[row.type]
        if row.position == Event.NOT_IN_FEED and not row.failures and _takes_test(row.type, access):
            verdict = Delivery.Status.PENDING
        delivery = _delivery(row, city_id, now, with_personal=sees_personal and _sends_personal(row.type, limits))
        if verdict != Delivery.Status.PENDING:
            not_to_send.append(Outcome(delivery, verdict))
            is_blocked |= limits.ordered and verdict == Delivery.Status.HELD and not row.out_of_turn
        elif row.out_of_turn or not is_blocked:
            to_send.append(delivery)
    return to_send, not_to_send


def _takes_test(event_type: str, access: Access) -> bool:
    """A test's first attempt goes even to a disabled endpoint."""
    return replace(access, disabled_by="").verdict(event_type) == Delivery.Status.PENDING


def _sends_personal(event_type: str, limits: Limits) -> bool:
    """If not, they are not decrypted, and no disclosure is recorded."""
    return limits.fields is None or not limits.fields.isdisjoint(fields.personal_fields_of(event_type))


def _delivery(row: Row, city_id: UUID, now: datetime, *, with_personal: bool) -> LoadedDelivery:
    data = fields.without_personal(row.type, row.data)
    personal = ("", "", False)
    if with_personal and (row.personal or data != row.data):
        data, personal = row.data, (row.personal, row.subject if row.personal else "", True)
    event_id = public_id(EVENT_PREFIX, row.event_id)
    message = Message(event_id, row.type, row.livemode, rfc3339(row.created_at), city_id, data)
    due_at = min(row.due_at or now, now)
    return LoadedDelivery(
        row.delivery_id, due_at, row.failures, row.attempts, row.probe, row.out_of_turn, message, *personal
    )
