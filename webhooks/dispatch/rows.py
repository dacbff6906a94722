"""Reading deliveries with their events, as the send loop needs them."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from tenants.db.sql import Statement, rows

MAX_LOAD_BYTES = 2_000_000
"""Where a load of batches is cut short. It counts thousands of deliveries, so their number alone is no bound."""
_OUT_OF_TURN_AT_ONCE = 32

# Times travel as text in UTC, since Django's parser would take longer for them than all the rest of a row.
_COLUMNS = """
    delivery.endpoint_id, delivery.id, status, replace(CAST(next_attempt_at AS TEXT), '+00', '') || 'Z',
    failures, attempts, probe, out_of_turn,
    event.id, type, livemode, replace(CAST(created_at AS TEXT), '+00', '') || 'Z',
    data, personal, subject, event.position
"""


class Row(NamedTuple):
    endpoint_id: UUID
    delivery_id: UUID
    status: str
    due_at: datetime | None
    failures: int
    attempts: str
    probe: str
    out_of_turn: bool
    event_id: UUID
    type: str
    livemode: bool
    created_at: datetime
    data: str
    personal: str
    subject: str
    position: int | None


def within_bytes(chosen: str, order: str) -> Statement:
    """The first rows, up to `MAX_LOAD_BYTES`, of a query for `delivery.*` and each event's `{size}` as `size`."""

    def spelt(size: str) -> str:
        return f"""
            SELECT {_COLUMNS} FROM (
                SELECT *, sum(size) OVER (ORDER BY {order} ROWS UNBOUNDED PRECEDING) - size AS bytes_before
                FROM ({chosen.format(size=size)}) chosen
            ) delivery CROSS JOIN webhooks_event event
            WHERE event.id = delivery.event_id AND bytes_before < {MAX_LOAD_BYTES}
        """

    return Statement(
        spelt("length(CAST(data AS BLOB)) + length(personal)"),
        postgresql=spelt("octet_length(data) + octet_length(personal)"),
        prepared=True,
        by_index=True,
    )


_EARLIEST = Statement(
    f"""
    SELECT {_COLUMNS}
    FROM ROWS(endpoints: id uuid) endpoint
    CROSS JOIN webhooks_delivery delivery ON delivery.id IN (
        SELECT id FROM webhooks_delivery
        WHERE endpoint_id = endpoint.id AND next_attempt_at <= %(now)s
            AND id NOT IN (SELECT id FROM ROWS(in_hand: id uuid) in_hand)
        ORDER BY next_attempt_at, id LIMIT %(count)s
    )
    JOIN webhooks_event event ON event.id = delivery.event_id
    """,
    postgresql=f"""
    SELECT {_COLUMNS}
    FROM ROWS(endpoints: id uuid) endpoint
    CROSS JOIN LATERAL (
        SELECT * FROM webhooks_delivery
        WHERE endpoint_id = endpoint.id AND next_attempt_at <= %(now)s
            AND id NOT IN (SELECT id FROM ROWS(in_hand: id uuid) in_hand)
        ORDER BY next_attempt_at, id LIMIT %(count)s
    ) delivery
    JOIN webhooks_event event ON event.id = delivery.event_id
    """,
    prepared=True,
    by_index=True,
)
_EARLIEST_IN_TURN = within_bytes(
    """
    SELECT delivery.*, (SELECT {size} FROM webhooks_event WHERE id = delivery.event_id) AS size
    FROM webhooks_delivery delivery
    WHERE endpoint_id = %(endpoint)s AND next_attempt_at <= %(now)s AND NOT out_of_turn
        AND id NOT IN (SELECT id FROM ROWS(in_hand: id uuid) in_hand)
    ORDER BY next_attempt_at, id LIMIT %(count)s
    """,
    order="next_attempt_at, id",
)
_OUT_OF_TURN = Statement(
    f"""
    SELECT {_COLUMNS} FROM webhooks_delivery delivery CROSS JOIN webhooks_event event
    WHERE event.id = delivery.event_id AND endpoint_id = %(endpoint)s AND out_of_turn AND next_attempt_at <= %(now)s
        AND delivery.id NOT IN (SELECT id FROM ROWS(in_hand: id uuid) in_hand)
    ORDER BY next_attempt_at LIMIT {_OUT_OF_TURN_AT_ONCE}
    """,
    prepared=True,
    by_index=True,
)
_ON_REQUEST = Statement(
    f"""
    SELECT {_COLUMNS} FROM webhooks_delivery delivery JOIN webhooks_event event ON event.id = delivery.event_id
    WHERE delivery.id IN (SELECT delivery_id FROM webhooks_wakeup WHERE endpoint_id = ANY(%(ids)s))
        AND next_attempt_at <= %(now)s AND delivery.id NOT IN (SELECT id FROM ROWS(in_hand: id uuid) in_hand)
    """,
    prepared=True,
    by_index=True,
)


def earliest(endpoint_ids: Iterable[UUID], in_hand: Iterable[UUID], count: int, now: datetime) -> list[Row]:
    """For each endpoint, that many of the deliveries that have been due for longest."""
    return _EARLIEST.fetch(Row, endpoints=_ids(endpoint_ids), in_hand=_ids(in_hand), count=count, now=now)


def earliest_in_turn(endpoint_id: UUID, in_hand: Iterable[UUID], count: int, now: datetime) -> list[Row]:
    found = _EARLIEST_IN_TURN.fetch(Row, endpoint=endpoint_id, in_hand=_ids(in_hand), count=count, now=now)
    return sorted(found, key=by_due_time)


def out_of_turn(endpoint_id: UUID, in_hand: Iterable[UUID], now: datetime) -> list[Row]:
    return sorted(_OUT_OF_TURN.fetch(Row, endpoint=endpoint_id, in_hand=_ids(in_hand), now=now), key=by_due_time)


def on_request(endpoint_ids: Collection[UUID], in_hand: Iterable[UUID], now: datetime) -> list[Row]:
    """What someone has asked for by hand."""
    if not endpoint_ids:
        return []
    return sorted(_ON_REQUEST.fetch(Row, ids=list(endpoint_ids), in_hand=_ids(in_hand), now=now), key=by_due_time)


def by_due_time(row: Row) -> tuple[datetime | None, int]:
    return row.due_at, row.delivery_id.int


def _ids(ids: Iterable[UUID]) -> str:
    return rows((one,) for one in ids)
