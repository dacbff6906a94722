"""Finding the events that hold personal fields in their `data`, since their catalogue made those personal only later.

No index finds them, and publishing should not pay for one. So a job reads each new event once, and notes in the city's
`Feed` up to which position there are none. An erasure searches only what follows.
"""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import BigIntegerField, Case, F, QuerySet, When

from apikeys import payloads
from tenants.context import all_cities, city_context, current_city_id
from tenants.db.sql import Statement, rows
from tenants.encryption.digests import plain_digest
from webhooks.events import catalog
from webhooks.models import Feed

FEW_EVENTS = 1000
"""An erasure searches this many in a few milliseconds, so the job leaves them."""
_LONGEST_STRETCH = 50_000

# Looking for the name in the text spares most events the parsing.
_HAS_FIELD = {
    "sqlite": "CASE WHEN instr(data, field.quoted) > 0 THEN field.name IN (SELECT key FROM json_each(data)) END",
    "postgresql": "CASE WHEN strpos(data, field.quoted) > 0 THEN data::json -> field.name IS NOT NULL END",
}
_SUBJECT = {"sqlite": "json_extract(data, '$.id')", "postgresql": "data::json ->> 'id'"}
_EVENTS = """
    ROWS(fields: type text, livemode boolean, name text, quoted text) field CROSS JOIN webhooks_event event
    WHERE municipality_id = %(city)s AND event.livemode = field.livemode AND event.type = field.type
"""


def _statement(sql: str) -> Statement:
    spelled = {name: sql.format(events=_EVENTS, has_field=_HAS_FIELD[name], id=_SUBJECT[name]) for name in _SUBJECT}
    return Statement(spelled["sqlite"], postgresql=spelled["postgresql"])


# One half for each of the feed's two indexes.
_ABOUT_SUBJECTS = _statement("""
    SELECT event.id FROM {events} AND position IS NULL AND CASE WHEN {has_field} THEN {id} = ANY(%(subjects)s) END
    UNION
    SELECT event.id FROM {events} AND position > %(after)s AND CASE WHEN {has_field} THEN {id} = ANY(%(subjects)s) END
""")
_FIRST = _statement(
    "SELECT min(position) FROM {events} AND position > %(after)s AND position <= %(through)s AND {has_field}"
)


def events_about(subjects: Collection[str]) -> list[UUID]:
    """Those of the present city whose `data.id` is one of these."""
    fields = _personal_fields()
    after = _feeds(fields).values_list("start", flat=True).first() or 0
    found = _ABOUT_SUBJECTS.fetch(
        tuple[UUID], city=current_city_id(), fields=fields, after=after, subjects=list(subjects)
    )
    return sorted(one for (one,) in found)


def search_new_events() -> None:
    """A city's mark stays before the first event that has such a field, until that is erased or has expired."""
    fields = _personal_fields()
    with all_cities():
        behind = _feeds(fields).filter(last_position__gte=F("start") + FEW_EVENTS)
        cities = list(behind.values_list("municipality_id", "start", "last_position"))
    for city, start, last in cities:
        with city_context(city):
            if (through := _clean_through(fields, start, last)) > start:
                Feed.objects.update(searched_for=plain_digest(fields), searched_through=through)


def _clean_through(fields: str, after: int, last: int) -> int:
    stretch = FEW_EVENTS  # short at first, since a city that had such an event last time probably still has it
    while after < last:
        through = min(after + stretch, last)
        [(first,)] = _FIRST.fetch(
            tuple[int | None], city=current_city_id(), fields=fields, after=after, through=through
        )
        if first is not None:
            return first - 1
        after, stretch = through, min(2 * stretch, _LONGEST_STRETCH)
    return last


def _feeds(fields: str) -> QuerySet[Any]:
    """Each with the `start` of its search. A mark that was made for other fields does not count."""
    mark = When(searched_for=plain_digest(fields), then="searched_through")
    return Feed.objects.annotate(start=Case(mark, default=0, output_field=BigIntegerField()))


def _personal_fields() -> str:
    """The rows for `_EVENTS`."""
    return rows(
        sorted(
            (known.name, livemode, name, payloads.encode(name).decode())
            for known in catalog.webhook_types()
            for name in known.catalog.personal_fields
            for livemode in (True, False)
        )
    )
