"""The event feed.

Ids are given before the commit, so a reader that went by them would miss an event that commits late. An event
therefore gets its position afterwards, from whoever next reads the feed, and publishers never wait for each other.
"""

from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple
from uuid import UUID

from tenants import retention
from tenants.context import all_cities, current_city_id
from tenants.db.batches import BATCH
from tenants.db.locks import yield_write_lock
from tenants.db.sql import Statement, rows
from tenants.ids import first_id_at
from webhooks.events import positions
from webhooks.models import Event, Feed

MAX_PAGE_BYTES = 16_000_000
_ENVELOPE_BYTES = 1000

# One short index scan per type, so that a rare type is found as quickly as a common one.
_FIRST_OF_TYPE = """
    SELECT {columns} FROM webhooks_event
    WHERE municipality_id = %(city)s AND livemode = %(livemode)s AND type = wanted.type AND position > %(after)s
    ORDER BY position LIMIT %(limit)s
"""
_NEXT = Statement(
    f"""
    SELECT event.id, length(CAST(data AS BLOB)) + length(personal) FROM ROWS(types: type text) wanted
    JOIN webhooks_event event ON event.id IN ({_FIRST_OF_TYPE.format(columns="id")})
    ORDER BY event.position LIMIT %(limit)s
    """,
    postgresql=f"""
    SELECT event.id, octet_length(data) + octet_length(personal)
    FROM ROWS(types: type text) wanted, LATERAL ({_FIRST_OF_TYPE.format(columns="id, position, data, personal")}) event
    ORDER BY event.position LIMIT %(limit)s
    """,
    prepared=True,
)


class Page(NamedTuple):
    events: list[Event]
    has_more: bool


class CursorExpired(Exception):
    """Events after the cursor may have been deleted."""


def read_feed(types: Collection[str], *, livemode: bool, after: UUID | None, limit: int) -> Page:
    """At most `limit` events and `MAX_PAGE_BYTES`.

    Raises `Event.DoesNotExist` for a cursor that this city and mode never had.
    """
    more_waiting = assign_positions()
    # An event with a pending delivery outlives its neighbours. As a cursor it would be expired, so start behind it.
    position = _position_of(after, livemode) if after else _expired_through()
    wanted = {"city": current_city_id(), "types": rows((name,) for name in types), "livemode": livemode}
    while (
        len(found := _NEXT.fetch(tuple[UUID, int], **wanted, after=position, limit=limit + 1)) <= limit and more_waiting
    ):
        more_waiting = assign_positions()
    totals = accumulate(size + _ENVELOPE_BYTES for _id, size in found[:limit])
    ids = [one for (one, _size), total in zip(found, totals, strict=False) if total <= MAX_PAGE_BYTES]
    events = list(Event.objects.filter(id__in=ids).order_by("position"))
    if after and _expired_through() > position:
        raise CursorExpired
    return Page(events, has_more=bool(events) and len(found) > len(ids))


def newest_in_feed(types: Collection[str], *, livemode: bool) -> list[Event]:
    """The last event of these types, if there is one."""
    while assign_positions():
        pass
    in_feed = Event.objects.filter(livemode=livemode, position__gt=Event.NOT_IN_FEED).order_by("-position")
    ends = [end for name in types for end in in_feed.filter(type=name).values_list("position", "id")[:1]]
    return list(Event.objects.filter(id=max(ends)[1])) if ends else []


def assign_positions() -> bool:
    """Assign feed positions to one batch of the present city's events. Whether more is waiting."""
    city = current_city_id()
    return bool(positions.waiting_cities(city, city, 1)) and positions.assign_batch([city], BATCH)


def assign_all_positions() -> None:
    """Keeps the work short for a reader that comes rarely."""
    first = UUID(int=0)
    with all_cities():
        while cities := positions.waiting_cities(first, UUID("f" * 32), BATCH):
            with yield_write_lock():
                more_waiting = positions.assign_batch(cities, BATCH)
            # Onwards through the cities, so that it ends even while they go on publishing.
            first = cities[0] if more_waiting else UUID(int=cities[-1].int + 1)


def _expired_through() -> int:
    return Feed.objects.values_list("expired_through", flat=True).first() or 0


def _position_of(event_id: UUID, livemode: bool) -> int:
    cursor = Event.objects.filter(id=event_id, livemode=livemode).values_list("position", flat=True)
    try:
        while (position := cursor.get()) is None:
            assign_positions()
    except Event.DoesNotExist:
        if event_id < first_id_at(retention.cutoff()):
            raise CursorExpired from None
        raise
    if position == Event.NOT_IN_FEED:
        raise Event.DoesNotExist
    return position
