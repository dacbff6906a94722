"""Loading one trip, and the stops and rules of a ride. Nothing is cached, so every process sees a change at once.

A row that is joined by its key is fetched by a subquery where that is possible: just after an import PostgreSQL
has no statistics, and might read a whole table for a join.
"""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

from project.transit.models import BookingRule, Line, Service, Stop, Timetable, Trip
from project.transit.timetable.calendars import runs_on
from project.transit.timetable.calls import Call
from project.transit.timetable.rows import Columns, Row
from tenants.db import sql

_TRIP, _LINE, _SERVICE = Columns(Trip, "trip"), Columns(Line, "line"), Columns(Service, "service")
_STOP, _RULE = Columns(Stop, "stop"), Columns(BookingRule, "rule")

_TRIP_ON_DAY = sql.Statement(
    f"""
    SELECT {_TRIP}, {_LINE}, {_SERVICE},
        (SELECT exception_type FROM transit_servicedate WHERE service_id = service.id AND date = %(day)s)
    FROM transit_trip trip
    JOIN transit_line line ON line.id = trip.line_id
    JOIN transit_service service ON service.id = trip.service_id
    WHERE trip.timetable_id = %(timetable)s AND trip.code = %(code)s
    """,
    prepared=True,
)
# Most stops have no station. Without `> ''`, PostgreSQL expects as many platforms for any code, and reads all stops.
_STOPS_WITH_GROUPS = sql.Statement(
    f"""
    SELECT {_STOP}, (SELECT code FROM transit_stopgroup WHERE id = member.group_id)
    FROM (
        SELECT * FROM transit_stop WHERE timetable_id = %(timetable)s AND code IN ROWS(codes: code text)
        UNION ALL
        SELECT * FROM transit_stop WHERE timetable_id = %(timetable)s AND parent_code IN ROWS(codes: code text)
    ) AS stop
    LEFT JOIN transit_groupmember member ON member.stop_id = stop.id
    """,
    postgresql=f"""
    SELECT {_STOP}, (SELECT code FROM transit_stopgroup WHERE id = member.group_id)
    FROM ROWS(codes: code text) AS wanted, LATERAL (
        SELECT * FROM transit_stop WHERE timetable_id = %(timetable)s AND code = wanted.code
        UNION ALL
        SELECT * FROM transit_stop WHERE timetable_id = %(timetable)s AND parent_code = wanted.code AND parent_code > ''
        OFFSET 0
    ) AS stop
    LEFT JOIN transit_groupmember member ON member.stop_id = stop.id
    """,
    prepared=True,
)
_RULES = sql.Statement(
    f"""
    SELECT {_RULE} FROM ROWS(codes: code text) AS wanted CROSS JOIN transit_bookingrule rule
    WHERE rule.timetable_id = %(timetable)s AND rule.code = wanted.code
    """,
    prepared=True,
)


class RideEnd(NamedTuple):
    """A stop or station, with the codes under which a trip may call there."""

    stop: Stop
    stops: set[str]
    """Its own code and those of its platforms."""
    groups: set[str]

    def is_served_by(self, call: Call) -> bool:
        return call.stop in self.stops or call.group in self.groups


def load_trip(timetable: Timetable, code: str, day: date) -> tuple[Trip, bool] | None:
    """The trip with its line, and whether it runs on that day."""
    for row in map(iter, _TRIP_ON_DAY.fetch(Row, timetable=timetable.pk, code=code, day=day.isoformat())):
        trip = _TRIP.take(row)
        trip.line = _LINE.take(row)
        return trip, runs_on(_SERVICE.take(row), day, exception=next(row))
    return None


def load_ride_ends(timetable: Timetable, codes: Iterable[str]) -> dict[str, RideEnd]:
    """By code, without those that the timetable lacks."""
    wanted = set(filter(None, codes))
    found: dict[str, Stop] = {}
    stops, groups = defaultdict(set), defaultdict(set)
    rows = _STOPS_WITH_GROUPS.fetch(Row, timetable=timetable.pk, codes=sql.rows([code] for code in wanted))
    for row in map(iter, rows):
        stop, group = _STOP.take(row), next(row)
        found[stop.code] = stop
        for code in (stop.code, stop.parent_code):
            stops[code].add(stop.code)
            if group:
                groups[code].add(group)
    return {code: RideEnd(found[code], stops[code], groups[code]) for code in wanted & found.keys()}


def load_rules(timetable: Timetable, codes: Iterable[str | None]) -> list[BookingRule]:
    if not (wanted := set(filter(None, codes))):
        return []
    rows = _RULES.fetch(Row, timetable=timetable.pk, codes=sql.rows([code] for code in wanted))
    return [_RULE.take(iter(row)) for row in rows]
