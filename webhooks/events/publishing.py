"""Publishing: an event and its deliveries are written in the caller's transaction."""

import hashlib
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from apikeys import payloads
from apikeys.auth.callers import Caller
from tenants.db import clock
from tenants.db.sql import Statement, rows, together
from tenants.encryption import encrypt
from tenants.errors import TooLarge
from tenants.ids import new_id
from webhooks.dispatch.wakeups import wake_in_cities
from webhooks.endpoints.who_receives_what import access_in_cities
from webhooks.events import catalog, readings
from webhooks.models import Delivery, Event

MAX_DATA_BYTES = 256 * 1024

_INSERT_EVENTS = Statement(
    """
    INSERT INTO webhooks_event (municipality_id, id, type, livemode, created_at, data, personal, subject,
                                publisher_id, publisher_key, external_id, repeat_key)
    SELECT * FROM ROWS(events: city uuid, id uuid, type text, livemode boolean, created_at timestamptz, data text,
        personal text, subject text, publisher_id uuid, publisher_key text, external_id text, repeat_key text) new
    WHERE TRUE ON CONFLICT (repeat_key) WHERE repeat_key > '' DO NOTHING
    RETURNING id
    """,
    prepared=True,
)
_INSERT_DELIVERIES = Statement(
    """
    INSERT INTO webhooks_delivery (failures, attempts, probe,
                                   municipality_id, id, endpoint_id, event_id, status, next_attempt_at)
    SELECT 0, '[]', '', new.*
    FROM ROWS(deliveries: city uuid, id uuid, endpoint_id uuid, event_id uuid, status text, due_at timestamptz) new
    """,
    prepared=True,
)


def publish(
    type: str,
    data: Mapping[str, Any],
    *,
    livemode: bool = True,
    occurred_at: datetime | None = None,
    external_id: str = "",
) -> Event:
    """Publish in the present city. A rollback of the caller's transaction sends nothing; a commit is never lost.

    Raises `ValidationError` for an unknown type, or data that does not fit the type's schema.
    """
    try:
        payloads.check(data)
        as_sent = payloads.decode(payloads.encode(data))  # dates and UUIDs become text
    except (TypeError, ValueError) as error:
        raise ValidationError({"data": str(error)}) from error
    event = draft(type, as_sent, livemode=livemode, occurred_at=occurred_at, external_id=external_id)
    return publish_drafts([event])[0]


def draft(
    type: str,
    data: Any,
    *,
    livemode: bool,
    occurred_at: datetime | None = None,
    external_id: str | None = None,
    publisher: Caller | None = None,
) -> Event:
    """Check decoded JSON against its type and serialise it, for the present city. Nothing is stored yet."""
    event_type = catalog.find_type(type)
    if not isinstance(data, dict):
        raise ValidationError({"data": "Must be a JSON object."})
    if occurred_at and occurred_at.tzinfo is None:
        raise ValidationError({"occurred_at": "Must have a time zone."})
    text = payloads.encode(data)
    if len(text) > MAX_DATA_BYTES:
        raise TooLarge({"data": f"May be at most {MAX_DATA_BYTES:,} bytes of JSON, and is {len(text):,}."})
    event_type.check(data)
    event = Event(
        type=type,
        livemode=livemode,
        created_at=occurred_at.astimezone(UTC) if occurred_at else timezone.now(),
        data=text.decode(),
        publisher_id=publisher.application_id if publisher else None,
        publisher_key=publisher.key_id if publisher else "",
        external_id=_identifier("external_id", external_id) if external_id else "",
    )
    if personal := {name: data[name] for name in event_type.catalog.personal_fields if name in data}:
        event.data = payloads.encode({name: data[name] for name in data if name not in personal}).decode()
        event.personal = payloads.encode(personal).decode()
    if personal or event_type.live_only:
        event.subject = _identifier("data.id", data.get("id"))
    if external_id:
        # With the type in it, two events that carry the id of the same record are not taken for one.
        identity = f"{event.municipality_id} {event.publisher_id} {livemode} {type} {external_id}"
        event.repeat_key = hashlib.sha256(identity.encode()).hexdigest()
    return event


def publish_drafts(drafts: Sequence[Event]) -> list[Event]:
    """Store drafts of the cities in view, all or none, in a fixed number of statements. A repeat gives the first."""
    for event in drafts:
        event.require_visible()
    events = [event for event in drafts if not readings.is_reading(event)]
    # Only with a repeat key or a reading does one step depend on what the one before has stored.
    in_steps = any(event.repeat_key or readings.concerns(event) for event in drafts)
    with transaction.atomic(savepoint=False) if in_steps else together():
        stored = _insert(events) if events else set()
        if stored:
            _fan_out([event for event in events if event.id in stored])
        readings.keep(event for event in drafts if event.id in stored or readings.is_reading(event))
        repeats = [event.repeat_key for event in events if event.id not in stored]
        earlier = Event.objects.filter(repeat_key__gt="", repeat_key__in=repeats) if repeats else ()
        firsts = {event.repeat_key: event for event in earlier}
    return [firsts.get(event.repeat_key, event) for event in drafts]


def as_first_published(drafts: Sequence[Event], ids: Sequence[str]) -> list[Event]:
    """The events that these same drafts gave earlier. A reading was never stored, but its draft says all about it."""
    stored = Event.objects.in_bulk(ids)
    for event, event_id in zip(drafts, ids, strict=True):
        event.id = UUID(event_id)
    return [stored.get(event.id, event) for event in drafts]


def _identifier(field: str, value: Any) -> str:
    if not catalog.is_identifier(value):
        raise ValidationError({field: f"Must be text of 1 to {catalog.MAX_ID_LENGTH} characters."})
    return str(value)


def _insert(events: list[Event]) -> set[UUID]:
    values = (
        (e.municipality_id, e.id, e.type, e.livemode, e.created_at, e.data, encrypt(e.personal), e.subject,
         e.publisher_id, e.publisher_key, e.external_id, e.repeat_key)
        for e in sorted(events, key=lambda event: event.repeat_key)  # one order, or parallel batches could deadlock
    )  # fmt: skip
    if any(event.repeat_key for event in events):
        return {one for (one,) in _INSERT_EVENTS.fetch(tuple[UUID], events=rows(values))}
    _INSERT_EVENTS.run(events=rows(values))
    return {event.id for event in events}


def _fan_out(events: list[Event]) -> None:
    accesses, now = access_in_cities({(e.municipality_id, e.livemode) for e in events}), clock.now()
    subscribers = {
        (city, livemode, name): [(a, a.verdict(name)) for a in accesses[city, livemode] if a.subscribes_to(name)]
        for city, livemode, name in {(e.municipality_id, e.livemode, e.type) for e in events}
    }
    deliveries, woken = [], set()
    for event in events:
        city = event.municipality_id
        receivers = subscribers[city, event.livemode, event.type]
        if any(access.has_filter for access, _status in receivers):
            data = payloads.read(event.data)
            receivers = [(access, status) for access, status in receivers if access.lets_through(data)]
        for access, status in receivers:
            due_at = now if status == Delivery.Status.PENDING else None
            deliveries.append((city, new_id(), access.endpoint_id, event.id, status, due_at))
            if due_at:
                woken.add((city, access.endpoint_id))
    with together():
        if deliveries:
            _INSERT_DELIVERIES.run(deliveries=rows(deliveries))
        if woken:
            wake_in_cities(woken, now)
