"""A trip's calls: where it stops and how. Trips share them as patterns, and each keeps only its own times."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from types import GenericAlias
from typing import Any, NamedTuple

import msgspec
from django.db.models import Q

from project.transit.models import GroupMember, PatternCall, Stop, Timetable, Trip
from tenants.db import sql

REGULAR, NEVER, PHONE_AHEAD, ASK_DRIVER = range(4)  # GTFS's pickup and drop-off types


class Call(NamedTuple):
    """A `PatternCall` with codes in place of keys, and so the same in every version."""

    sequence: int
    stop: str | None = None
    group: str | None = None
    is_window: bool = False
    is_exact: bool = True
    pickup_type: int = REGULAR
    drop_off_type: int = REGULAR
    pickup_rule: str | None = None
    drop_off_rule: str | None = None
    headsign: str = ""

    def as_window(self) -> "Call":
        """Nobody is picked up or set down in a window without having booked."""
        return self._replace(
            is_window=True,
            is_exact=False,
            pickup_type=NEVER if self.pickup_type == NEVER else PHONE_AHEAD,
            drop_off_type=self.drop_off_type or PHONE_AHEAD,
        )


Calls = tuple[Call, ...]


def digest(calls: Calls) -> str:
    return hashlib.sha256(msgspec.json.encode(calls)).hexdigest()[:32]


def _selected(name: str) -> str:
    field: Any = PatternCall._meta.get_field(name)
    if field.is_relation:
        return f"(SELECT code FROM {field.related_model._meta.db_table} WHERE id = call.{field.column})"
    return f"call.{field.column}"


_CALLS = sql.Statement(
    f"""
    SELECT call.pattern_id, {", ".join(map(_selected, Call._fields))}
    FROM ROWS(patterns: id bigint) AS wanted CROSS JOIN transit_patterncall call
    WHERE call.pattern_id = wanted.id
    ORDER BY call.pattern_id, call.sequence
    """,
    prepared=True,
)
_CallRow: Any = GenericAlias(tuple, (int, *Call.__annotations__.values()))


def load_calls(pattern_ids: Iterable[int]) -> defaultdict[int, list[Call]]:
    calls = defaultdict(list)
    for row in _CALLS.fetch(_CallRow, patterns=sql.rows([key] for key in set(pattern_ids))):
        calls[row[0]].append(Call._make(row[1:]))
    return calls


def calls_of(trip: Trip) -> list[Call]:
    return load_calls([trip.pattern_id])[trip.pattern_id]


def is_single_area(calls: Sequence[Call]) -> bool:
    """GTFS wants two calls for travel within an area. Only a trip that has no other call means that with one."""
    return len(calls) == 1 and bool(calls[0].group)


def runs_backwards(calls: Sequence[Call], times: Sequence[int]) -> bool:
    """Windows may overlap each other and the fixed times, so only those are compared."""
    if sorted(times) == times:  # as nearly always
        return False
    fixed = [time for call, *pair in with_times(calls, times) if not call.is_window for time in pair]
    return fixed != sorted(fixed)


def with_times(calls: Sequence[Call], times: Sequence[int]) -> Iterator[tuple[Call, int, int]]:
    """Each call with its arrival and departure, or with the start and end of its window."""
    return zip(calls, times[::2], times[1::2], strict=True)


def stops_at(timetable: Timetable, code: str) -> list[Stop]:
    """The stop of that code and, if it is a station, its platforms."""
    return list(Stop.objects.filter(Q(timetable=timetable, code=code) | Q(timetable=timetable, parent_code=code)))


def patterns_at(stops: Sequence[Stop]) -> list[int]:
    """Looked up step by step: just after an import, PostgreSQL has no statistics to plan one large query with."""
    groups = list(GroupMember.objects.filter(stop__in=stops).values_list("group", flat=True))
    calls = PatternCall.objects.filter(Q(stop__in=stops) | Q(group__in=groups))
    return list(calls.values_list("pattern", flat=True).distinct())
