"""Giving committed events their positions in the feed. `feed` says why that comes after the commit.

The statements follow indexes whatever the statistics say: a burst of events is here before those know of it, and any
other plan would sort the whole burst for each batch.
"""

from itertools import groupby
from operator import itemgetter
from uuid import UUID

from django.db import transaction

from tenants.db.sql import Statement, rows

# Ids follow each publisher's own clock, so they only decide within what was stored at once.
_WAITING = """
    SELECT municipality_id, id FROM webhooks_event
    WHERE position IS NULL AND municipality_id BETWEEN %(first)s AND %(last)s
    ORDER BY municipality_id, stored_at, id LIMIT %(count)s
"""
_CITIES = Statement(f"SELECT DISTINCT municipality_id FROM ({_WAITING}) waiting", prepared=True, by_index=True)
_EVENTS = Statement(_WAITING, prepared=True, by_index=True)
# The update changes nothing. It locks a feed that exists, as the insert does a new one.
_LOCK_FEEDS = Statement(
    """
    INSERT INTO webhooks_feed AS feed (municipality_id, last_position, expired_through)
    SELECT city, 0, 0 FROM ROWS(cities: city uuid) cities
    WHERE TRUE ON CONFLICT (municipality_id) DO UPDATE SET last_position = feed.last_position
    RETURNING municipality_id, last_position
    """,
    prepared=True,
)
_ASSIGN = Statement(
    """
    UPDATE webhooks_event SET position = new.position
    FROM ROWS(positions: id uuid, position bigint) new WHERE webhooks_event.id = new.id
    """,
    prepared=True,
    by_index=True,
)
_ADVANCE = Statement(
    """
    UPDATE webhooks_feed SET last_position = new.position
    FROM ROWS(feeds: city uuid, position bigint) new WHERE municipality_id = new.city
    """,
    prepared=True,
)


def waiting_cities(first: UUID, last: UUID, count: int) -> list[UUID]:
    """Whose the first `count` events without a position are, in this range of cities. Sorted, as locks are taken."""
    return sorted(city for (city,) in _CITIES.fetch(tuple[UUID], first=first, last=last, count=count))


@transaction.atomic
def assign_batch(cities: list[UUID], count: int) -> bool:
    """To at most `count` events of these cities. Whether more may be waiting."""
    last = dict(_LOCK_FEEDS.fetch(tuple[UUID, int], cities=rows((city,) for city in cities)))
    waiting, positions = _EVENTS.fetch(tuple[UUID, UUID], first=cities[0], last=cities[-1], count=count), []
    for city, events in groupby(waiting, itemgetter(0)):
        if city in last:  # a city in between may have published since
            positions += [(event, at) for at, (_city, event) in enumerate(events, last[city] + 1)]
            last[city] = positions[-1][1]
    _ASSIGN.run(positions=rows(positions))
    _ADVANCE.run(feeds=rows(last.items()))
    return len(waiting) == count
