"""A trip's calls: where it stops and how. Trips share them as patterns, and each keeps only its own times."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
from django.db.models import Q

from project.transit.models import GroupMember, PatternCall, Stop, Timetable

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


def load_calls(pattern_ids: Iterable[int]) -> defaultdict[int, list[Call]]:
    rows = PatternCall.objects.filter(pattern__in=set(pattern_ids)).order_by("pattern", "sequence")
    calls = defaultdict(list)
    for pattern, *values in rows.values_list("pattern", *PatternCall.by_code(Call._fields)):
        calls[pattern].append(Call(*values))
    return calls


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
