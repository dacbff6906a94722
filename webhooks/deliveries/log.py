"""Finding deliveries among millions, at the cost of those that are found.

Given `endpoint = … ORDER BY id`, PostgreSQL may follow any index that ends in the id and filter the rest, which for a
quiet endpoint beside a busy one reads most of the table. So `_newest` compares and sorts by all columns of one index,
which the ORM cannot express. It may run on into the next status, and then drops those rows.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple
from uuid import UUID

from django.db.models import Case, Q, QuerySet, When

from tenants.context import current_city_id
from tenants.db.sql import Statement, rows
from tenants.ids import parse_public_id
from webhooks.models import EVENT_PREFIX, Delivery, Event

_LONGEST_STRETCH = 5000
_SEARCHED_PER_PAGE = 10_000
_FEW_EVENTS = 1000
_END = UUID("f" * 32)


class Entry(NamedTuple):
    id: UUID
    status: str
    probe: str
    event_type: str


@cache
def _newest(owner: str, *, by_status: bool) -> Statement:
    columns = [owner, "status", "id"] if by_status else [owner, "id"]
    start = "wanted.owner, %(status)s, %(before)s" if by_status else "wanted.owner, %(before)s"
    of_one = f"""
        FROM webhooks_delivery WHERE ({", ".join(columns)}) < ({start}) AND {owner} >= wanted.owner
        ORDER BY {", ".join(f"{column} DESC" for column in columns)} LIMIT %(count)s
    """
    merged = f"""
        SELECT id, status, probe, (SELECT type FROM webhooks_event event WHERE event.id = event_id) FROM (
            SELECT found.id, status, probe, event_id FROM ROWS(owners: owner uuid) wanted {{each}}
            {"WHERE status = %(status)s" if by_status else ""} ORDER BY found.id DESC LIMIT %(count)s
        ) newest ORDER BY id DESC
    """
    return Statement(
        merged.format(each=f"CROSS JOIN webhooks_delivery found ON found.id IN (SELECT id {of_one})"),
        postgresql=merged.format(each=f"CROSS JOIN LATERAL (SELECT id, status, probe, event_id {of_one}) found"),
        by_index=True,
    )


def newest(
    count: int, *, endpoint: UUID | list[UUID] | None = None, status: str = "", before: UUID | None = None
) -> list[Entry]:
    """Of the present city, or of one or several of its endpoints."""
    column, owners = ("municipality_id", [current_city_id()]) if endpoint is None else ("endpoint_id", _all(endpoint))
    return _newest(column, by_status=bool(status)).fetch(
        Entry, owners=rows((one,) for one in owners), status=status, before=before or _END, count=count
    )


def _all(endpoint: UUID | list[UUID]) -> list[UUID]:
    return endpoint if isinstance(endpoint, list) else [endpoint]


def matching(
    count: int,
    endpoint: UUID | list[UUID] | None,
    before: UUID | None = None,
    *,
    status: str = "",
    event: str = "",
    with_checks: bool = False,
) -> tuple[list[UUID], UUID | None]:
    """The newest deliveries of an endpoint, of several, or of the present city. `event` is an id or a type.

    No index serves a frequent type that is rare among these deliveries. The search for one ends after a while, and
    then also tells the last id that it looked at.
    """
    if endpoint == []:
        return [], None
    if event and (events := _few_events(event)) is not None:
        wanted = {"endpoint__in": endpoint and _all(endpoint), "id__lt": before or _END, "status": status}
        condition = Q(**{name: value for name, value in wanted.items() if value})
        return list(_of_events(events, condition if with_checks else condition & Q(probe=""))[:count]), None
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


def _of_events(events: set[UUID], condition: Q) -> QuerySet[Delivery, UUID]:
    """Newest first. Inside CASE, neither the condition nor the order can draw the planner from the event's index."""
    deliveries = Delivery.objects.filter(event__in=events).alias(match=Case(When(condition, then="id")))
    return deliveries.filter(match__isnull=False).order_by("-match").values_list("id", flat=True)


def _walk(count: int, endpoint: UUID | list[UUID] | None, status: str, before: UUID | None) -> Iterator[Entry]:
    while stretch := newest(count, endpoint=endpoint, status=status, before=before):
        yield from stretch
        count, before = min(count * 4, _LONGEST_STRETCH), stretch[-1].id


def deliveries_of_event(event_id: UUID) -> Iterable[tuple[UUID, UUID]]:
    """Each delivery's id and endpoint. With no further condition, only the event's index can serve."""
    return Delivery.objects.filter(event=event_id).values_list("id", "endpoint")


def likely_failures(endpoint: UUID) -> list[UUID]:
    """Where to look for a recent failed attempt. Behind a backlog the newest have had none, but a planned retry has."""
    entries = newest(10, endpoint=endpoint) + newest(1, endpoint=endpoint, status=Delivery.Status.FAILED.value)
    planned = Delivery.objects.filter(endpoint=endpoint, next_attempt_at__isnull=False).order_by("-next_attempt_at")
    return [*(entry.id for entry in entries), *planned.values_list("id", flat=True)[:1]]
