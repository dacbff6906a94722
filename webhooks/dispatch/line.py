"""An ordered endpoint's line: its deliveries that are pending or missed, in the order of the event feed.

A delivery does not store its place, since its event gets a position only after the commit, and writing that down would
cost every delivery a second update. The line is found by walking the city's events from `settled_through`, the position
up to which the endpoint has nothing left in line. So nothing that has left the line may rejoin it: what is sent again
later is `out_of_turn`.
"""

from typing import NamedTuple
from uuid import UUID

from tenants.db.sql import Statement
from webhooks.dispatch import rows
from webhooks.dispatch.rows import Row

_STRETCH = 20_000
"""Positions walked at once, so that an endpoint which wants few of its city's events holds up no other."""
_FEW = 50

IS_IN_LINE = """
    NOT out_of_turn AND (status = 'pending' OR (status = 'failed' OR status = 'held') AND resolution = '')
"""

# A short line shows where to walk without any walking. One statement, so that all of it is true at one moment.
_OUTLINE = Statement(
    f"""
    SELECT coalesce((SELECT last_position FROM webhooks_feed WHERE municipality_id = %(city)s), 0),
           count(*), min(position), max(position)
    FROM (
        SELECT * FROM (
            SELECT event_id FROM webhooks_delivery
            WHERE endpoint_id = %(endpoint)s AND next_attempt_at IS NOT NULL AND NOT out_of_turn
            ORDER BY next_attempt_at LIMIT {_FEW}
        ) pending
        UNION ALL
        SELECT * FROM (
            SELECT event_id FROM webhooks_delivery
            WHERE endpoint_id = %(endpoint)s AND (status = 'failed' OR status = 'held') AND resolution = ''
                AND NOT out_of_turn
            ORDER BY id LIMIT {_FEW}
        ) missed
    ) in_line CROSS JOIN webhooks_event event WHERE event.id = in_line.event_id
    """,
    prepared=True,
    by_index=True,
)
# `data > ''` chooses the index `events_in_order`. The CASE keeps the planner to the deliveries' index by event.
_WALK = rows.within_bytes(
    f"""
    SELECT delivery.*, position AS place, {{size}} AS size
    FROM webhooks_event event CROSS JOIN webhooks_delivery delivery
    WHERE event.municipality_id = %(city)s AND position > %(after)s AND position <= %(through)s AND data > ''
        AND delivery.event_id = event.id AND CASE WHEN endpoint_id = %(endpoint)s AND {IS_IN_LINE} THEN TRUE END
    ORDER BY position LIMIT %(count)s
    """,
    order="place",
)


class Front(NamedTuple):
    rows: list[Row]
    """The first in line. There may be none although the line goes on, unless `is_whole`."""
    settled_through: int
    is_whole: bool


def front_of_line(city_id: UUID, endpoint_id: UUID, settled_through: int, count: int) -> Front:
    """Sees only events that have a position. Those that get one later come after all of these."""
    whose = {"city": city_id, "endpoint": endpoint_id}
    [(last, seen, lowest, highest)] = _OUTLINE.fetch(tuple[int, int, int | None, int | None], **whose)
    if seen < _FEW:
        if lowest is None or highest is None:
            return Front([], last, is_whole=True)
        settled_through, last = lowest - 1, highest
    through = min(last, settled_through + _STRETCH)
    found = sorted(_WALK.fetch(Row, **whose, after=settled_through, through=through, count=count), key=_place)
    return Front(found, _place(found[0]) - 1 if found else through, is_whole=through == last)


def _place(row: Row) -> int:
    return row.position or 0
