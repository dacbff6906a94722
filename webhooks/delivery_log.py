"""Finding deliveries among millions, at the cost of those that are found.

Given `endpoint = … AND status = … ORDER BY id`, a planner may follow any index that ends in the id and filter the
rest, which for a quiet endpoint beside a busy one reads the whole table. These statements compare and sort by all
columns of one index, so that no other serves them. They may run on into the next status, and drop those rows here.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple
from uuid import UUID

from tenants.context import current_city_id
from tenants.sql import Statement, rows
from webhooks.models import Delivery

_END = UUID("f" * 32)

_OLDEST = Statement(
    """
    SELECT wanted.id, (
        SELECT CASE WHEN status = %(status)s THEN id END FROM webhooks_delivery
        WHERE (endpoint_id, status) >= (wanted.id, %(status)s) AND endpoint_id <= wanted.id
        ORDER BY endpoint_id, status, id LIMIT 1
    ) FROM ROWS(ids: id uuid) wanted
    """,
    by_index=True,
)
_PLANNED_LAST = Statement(
    """
    SELECT id FROM webhooks_delivery WHERE endpoint_id = %(endpoint)s AND next_attempt_at IS NOT NULL
    ORDER BY next_attempt_at DESC LIMIT 1
    """,
    by_index=True,
)


class Entry(NamedTuple):
    id: UUID
    status: str
    event_type: str


@cache
def _newest(owner: str, *, by_status: bool) -> Statement:
    columns = [owner, "status", "id"] if by_status else [owner, "id"]
    start = "%(owner)s, %(status)s, %(before)s" if by_status else "%(owner)s, %(before)s"
    return Statement(
        f"""
        SELECT id, status, (SELECT type FROM webhooks_event event WHERE event.id = event_id) FROM webhooks_delivery
        WHERE ({", ".join(columns)}) < ({start}) AND {owner} >= %(owner)s
        ORDER BY {", ".join(f"{column} DESC" for column in columns)} LIMIT %(count)s
        """,
        by_index=True,
    )


def newest(count: int, *, endpoint: UUID | None = None, status: str = "", before: UUID | None = None) -> list[Entry]:
    """Of the present city, or of one of its endpoints."""
    statement = _newest("endpoint_id" if endpoint else "municipality_id", by_status=bool(status))
    owner = endpoint or current_city_id()
    found = statement.fetch(Entry, owner=owner, status=status, before=before or _END, count=count)
    return [entry for entry in found if entry.status == status or not status]


def oldest_held(endpoint_ids: Iterable[UUID]) -> dict[UUID, UUID | None]:
    ids = rows((one,) for one in endpoint_ids)
    return dict(_OLDEST.fetch(tuple[UUID, UUID | None], ids=ids, status=Delivery.Status.HELD.value))


def likely_failures(endpoint: UUID) -> list[UUID]:
    """Where to look for a recent failed attempt. Behind a backlog the newest have had none, but a planned retry has."""
    entries = newest(10, endpoint=endpoint) + newest(1, endpoint=endpoint, status=Delivery.Status.FAILED.value)
    return [entry.id for entry in entries] + [one for (one,) in _PLANNED_LAST.fetch(tuple[UUID], endpoint=endpoint)]
