"""The event feed.

Ids are given before the commit, so a reader that went by them would miss an event that commits late. An event
therefore gets its position afterwards, from whoever next reads the feed, and publishers never wait for each other.
"""

from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from tenants.context import all_cities, current_city_id
from tenants.db.batches import BATCH
from tenants.db.locks import yield_write_lock
from tenants.db.sql import Statement, rows
from tenants.ids import first_id_at
from webhooks.deliveries import retention
from webhooks.models import Event, Feed

MAX_PAGE_BYTES = 16_000_000
_ENVELOPE_BYTES = 1000

_ASSIGN = Statement(
    """
    UPDATE webhooks_event SET position = new.position
    FROM ROWS(positions: id uuid, position bigint) new WHERE webhooks_event.id = new.id
    """
)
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


def assign_all_positions() -> None:
    """Keeps the work short for a reader that comes rarely."""
    with all_cities():
        more_waiting = True
        while more_waiting:
            with yield_write_lock():
                more_waiting = assign_positions()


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


def assign_positions() -> bool:
    """Assign feed positions to one batch of events, of the present city or of all. Whether more is waiting.

    Ids follow each publisher's own clock, so they only decide within what was stored at once.
    """
    without_position = Event.objects.filter(position=None).order_by("municipality_id", "stored_at", "id")
    if not (waiting := list(without_position.values_list("municipality_id", flat=True)[:BATCH])):
        return False
    cities = sorted(set(waiting))  # one order for taking locks
    with transaction.atomic():
        Feed.objects.bulk_create([Feed(municipality_id=city) for city in cities], ignore_conflicts=True)
        locked = Feed.objects.select_for_update().filter(municipality__in=cities).order_by("municipality_id")
        feeds, positions = {feed.municipality_id: feed for feed in locked}, []
        for city, event in without_position.filter(municipality__in=cities).values_list("municipality_id", "id")[
            :BATCH
        ]:
            feeds[city].last_position += 1
            positions.append((event, feeds[city].last_position))
        _ASSIGN.run(positions=rows(positions))
        Feed.objects.bulk_update(feeds.values(), ["last_position"])
    return BATCH in (len(waiting), len(positions))
