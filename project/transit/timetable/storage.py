"""Writing and reading a timetable's parts in bulk, in short transactions."""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db import connection, models

from project.transit.models import (
    BookingRule,
    Entity,
    Line,
    Part,
    Pattern,
    PatternCall,
    Stop,
    StopGroup,
    Timetable,
    Trip,
)
from project.transit.timetable.calls import PHONE_AHEAD, Call, Calls, digest
from tenants.db import sql
from tenants.db.batches import BATCH
from tenants.db.locks import let_others_write

T = TypeVar("T")

_SQL_TYPES = {
    "BooleanField": "boolean",
    "CharField": "text",
    "DateField": "date",
    "FloatField": "float8",
    "JSONField": "jsonb",
}


def batched(items: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH)):
        yield batch


def in_pages(rows: models.QuerySet[Any], *columns: str) -> Iterator[list[Any]]:
    """The rows' values in the order of their keys, a batch at a time: there are no server-side cursors."""
    last = 0
    while page := list(rows.filter(pk__gt=last).order_by("pk").values_list("pk", *columns)[:BATCH]):
        last = page[-1][0]
        yield [row[1:] for row in page]


class Writer:
    """Adds rows to one version. Plain SQL spares building a model instance for each."""

    def __init__(self, timetable: Timetable) -> None:
        self.timetable = timetable
        self._keys: dict[type[Entity], dict[str | None, int]] = {}
        self._next_turn = 0.0

    def insert(self, model: type[Part], fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        targets: list[Any] = [model._meta.get_field(name) for name in fields]
        columns = ", ".join(f'"{field.column}"' for field in targets)
        types = ", ".join(f"c{n} {_SQL_TYPES.get(f.get_internal_type(), 'bigint')}" for n, f in enumerate(targets))
        statement = sql.Statement(
            f"INSERT INTO {model._meta.db_table} (municipality_id, timetable_id, {columns}) "
            f"SELECT %(city)s, %(timetable)s, * FROM ROWS(rows: {types}) AS batch"
        )
        for batch in batched(rows):
            values = sql.rows(batch)
            # Others get the database for at least a quarter of the time. Preparing a batch counts towards that.
            let_others_write(max(0, self._next_turn - time.monotonic()))
            started = time.monotonic()
            statement.run(city=self.timetable.municipality_id, timetable=self.timetable.pk, rows=values)
            ended = time.monotonic()
            self._next_turn = ended + (ended - started) / 3
        self._keys.pop(model, None)  # type: ignore[arg-type]

    def keys(self, model: type[Entity]) -> dict[str | None, int]:
        """Primary keys by code."""
        if model not in self._keys:
            self._keys[model] = dict(model.objects.filter(timetable=self.timetable).values_list("code", "pk"))
        return self._keys[model]

    def pattern_keys(self, patterns: Iterable[Calls]) -> dict[Calls, int]:
        """The keys of these patterns, at most a batch of them. Those that are new get stored."""
        by_code = {digest(calls): calls for calls in dict.fromkeys(patterns)}
        stored = Pattern.objects.filter(timetable=self.timetable, code__in=by_code).values_list("code", "pk")
        keys = dict(stored)
        if new := [code for code in by_code if code not in keys]:
            self.insert(Pattern, ["code"], ([code] for code in new))
            keys = dict(stored.all())
            rows = (self._call_row(keys[code], call) for code in new for call in by_code[code])
            self.insert(PatternCall, ["pattern", *Call._fields], rows)
        return {calls: keys[code] for code, calls in by_code.items()}

    def _call_row(self, pattern: int, call: Call) -> list[Any]:
        rules = self.keys(BookingRule)
        keys = {
            "stop": self.keys(Stop).get(call.stop),
            "group": self.keys(StopGroup).get(call.group),
            "pickup_rule": rules.get(call.pickup_rule),
            "drop_off_rule": rules.get(call.drop_off_rule),
        }
        return [pattern, *(call._asdict() | keys).values()]


def update_statistics() -> None:
    """Until autovacuum has counted an import's rows, PostgreSQL takes them for a few.

    It would read all stops to find one, and all trips once for each of a calendar's dates.
    """
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(
                """
                ANALYZE (SKIP_LOCKED)
                    transit_stop (municipality_id, timetable_id, code, parent_code),
                    transit_service (municipality_id, timetable_id),
                    transit_servicedate (municipality_id, service_id, date, exception_type),
                    transit_trip (municipality_id, timetable_id, line_id, service_id, pattern_id)
                """
            )


def mark_on_demand_lines(timetable: Timetable) -> None:
    booked = PatternCall.objects.filter(
        models.Q(is_window=True)
        | models.Q(pickup_type=PHONE_AHEAD)
        | models.Q(drop_off_type=PHONE_AHEAD)
        | models.Q(pickup_rule__isnull=False)
        | models.Q(drop_off_rule__isnull=False)
    )
    patterns = booked.filter(timetable=timetable).values("pattern")
    marked = models.Q(route_type=Line.DEMAND_RESPONSIVE_BUS) | models.Q(
        pk__in=Trip.objects.filter(pattern__in=patterns).values("line")
    )
    Line.objects.filter(timetable=timetable).update(
        on_demand=models.Case(models.When(marked, then=True), default=False)
    )
