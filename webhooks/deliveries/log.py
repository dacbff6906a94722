"""Finding deliveries among millions, at the cost of those that are found.

Given `endpoint = … AND status = … ORDER BY id`, a planner may follow any index that ends in the id and filter the
rest, which for a quiet endpoint beside a busy one reads the whole table. These statements compare and sort by all
columns of one index, so that no other serves them. They may run on into the next status, and drop those rows here.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple
from uuid import UUID

from tenants.context import current_city_id
from tenants.db.sql import Statement, rows
from tenants.ids import parse_public_id
from webhooks.models import EVENT_PREFIX, Delivery, Event

_LONGEST_STRETCH = 5000
_SEARCHED_PER_PAGE = 10_000
_FEW_EVENTS = 1000
_END = UUID("f" * 32)
_ENTRY = "id, status, probe, (SELECT type FROM webhooks_event event WHERE event.id = event_id)"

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
    probe: str
    event_type: str


@cache
def _newest(owner: str, *, by_status: bool) -> Statement:
    columns = [owner, "status", "id"] if by_status else [owner, "id"]
    start = "%(owner)s, %(status)s, %(before)s" if by_status else "%(owner)s, %(before)s"
    return Statement(
        f"""
        SELECT {_ENTRY} FROM webhooks_delivery
        WHERE ({", ".join(columns)}) < ({start}) AND {owner} >= %(owner)s
        ORDER BY {", ".join(f"{column} DESC" for column in columns)} LIMIT %(count)s
        """,
        by_index=True,
    )


@cache
def _newest_of_events(owner: str) -> Statement:
    return Statement(
        f"""
        WITH found AS MATERIALIZED (
            SELECT id, status, probe, event_id, {owner} FROM webhooks_delivery
            WHERE event_id IN (SELECT id FROM ROWS(events: id uuid) wanted)
        )
        SELECT {_ENTRY} FROM found
        WHERE {owner} = %(owner)s AND id < %(before)s AND %(status)s IN ('', status) AND (%(checks)s OR probe = '')
        ORDER BY id DESC LIMIT %(count)s
        """,
        by_index=True,
    )


def _owner(endpoint: UUID | None) -> tuple[str, UUID]:
    return ("endpoint_id", endpoint) if endpoint else ("municipality_id", current_city_id())


def newest(count: int, *, endpoint: UUID | None = None, status: str = "", before: UUID | None = None) -> list[Entry]:
    """Of the present city, or of one of its endpoints."""
    column, owner = _owner(endpoint)
    statement = _newest(column, by_status=bool(status))
    found = statement.fetch(Entry, owner=owner, status=status, before=before or _END, count=count)
    return [entry for entry in found if entry.status == status or not status]


def matching(
    count: int,
    endpoint: UUID | None,
    before: UUID | None = None,
    *,
    status: str = "",
    event: str = "",
    with_checks: bool = False,
) -> tuple[list[UUID], UUID | None]:
    """The newest deliveries of an endpoint, or of the present city. `event` is an id or a type.

    No index serves a frequent type that is rare among these deliveries. The search for one ends after a while, and
    then also tells the last id that it looked at.
    """
    if event and (events := _few_events(event)) is not None:
        column, owner = _owner(endpoint)
        wanted = {"events": rows((one,) for one in events), "status": status, "checks": with_checks}
        entries = _newest_of_events(column).fetch(Entry, owner=owner, before=before or _END, count=count, **wanted)
        return [entry.id for entry in entries], None
    found = []
    for searched, entry in enumerate(_walk(count, endpoint, status, before), start=1):
        if (with_checks or not entry.probe) and event in ("", entry.event_type):
            found.append(entry.id)
        if len(found) == count:
            break
        if event and searched == _SEARCHED_PER_PAGE:
            return found, entry.id
    return found, None


def _few_events(id_or_type: str) -> set[UUID] | None:
    """None for a frequent type, which is found sooner by walking the log."""
    if event_id := parse_public_id(EVENT_PREFIX, id_or_type):
        return {event_id}
    events = Event.objects.filter(type=id_or_type).values_list("id", flat=True)
    # One query for each index, in this order, so that an event that gets its position meanwhile is not missed.
    parts = events.filter(position=None), events.filter(livemode__in=[True, False], position__isnull=False)
    found = {one for part in parts for one in part[:_FEW_EVENTS]}
    return found if len(found) < _FEW_EVENTS else None


def _walk(count: int, endpoint: UUID | None, status: str, before: UUID | None) -> Iterator[Entry]:
    while stretch := newest(count, endpoint=endpoint, status=status, before=before):
        yield from stretch
        count, before = min(count * 4, _LONGEST_STRETCH), stretch[-1].id


def deliveries_of_event(event_id: UUID) -> Iterable[tuple[UUID, UUID]]:
    """Each delivery's id and endpoint. With no further condition, only the event's index can serve."""
    return Delivery.objects.filter(event=event_id).values_list("id", "endpoint")


def likely_failures(endpoint: UUID) -> list[UUID]:
    """Where to look for a recent failed attempt. Behind a backlog the newest have had none, but a planned retry has."""
    entries = newest(10, endpoint=endpoint) + newest(1, endpoint=endpoint, status=Delivery.Status.FAILED.value)
    return [entry.id for entry in entries] + [one for (one,) in _PLANNED_LAST.fetch(tuple[UUID], endpoint=endpoint)]
