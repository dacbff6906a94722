"""From a trip, a day and two stops to the ride that is meant, or to the reason why there is none."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import product
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from project.transit.models import Stop, Timetable, Trip
from project.transit.timetable.calls import NEVER, Call, calls_of, is_single_area, runs_backwards
from project.transit.timetable.clock import day_start, moment, short_span
from project.transit.timetable.lookup import RideEnd, load_ride_ends, load_trip

ASSUMED_RIDE = timedelta(minutes=30)
"""How long a ride from one window to another holds its seats. No timetable says when it arrives."""

_ONCE = [range(1)]

Pickup = datetime | int | None
"""A moment, or seconds of the service day."""


class Visit(NamedTuple):
    position: int
    call: Call
    start: int
    end: int


Leg = tuple[Visit, Visit]
"""Where the passenger gets on, and off."""


@dataclass(frozen=True)
class Ride:
    timetable: Timetable
    trip: Trip
    calls: Sequence[Call]
    date: date
    origin: Stop
    destination: Stop
    boarding: Visit
    alighting: Visit
    run: int
    """Seconds by which this run of a repeating trip follows the trip's own times."""
    earliest: datetime
    latest: datetime
    """The departure lies between the two. They differ only in a window for which no time was given."""

    @property
    def arrival_at(self) -> datetime | None:
        return None if self.alighting.call.is_window else self._at(self.alighting.start)

    @property
    def occupied_until(self) -> datetime:
        if not self.alighting.call.is_window:
            return self._at(self.alighting.start)
        if not self.boarding.call.is_window:
            return self._at(self.alighting.end)
        return max(self.latest, self._at(self.alighting.start)) + ASSUMED_RIDE

    def _at(self, seconds: int) -> datetime:
        return moment(self.date, seconds + self.run, self.timetable.zone)

    def facts(self) -> dict[str, Any]:
        """What a booking copies, by its fields."""
        return {
            "trip": self.trip.code,
            "date": self.date,
            "line": self.trip.line.code,
            "line_name": self.trip.line.short_name or self.trip.line.long_name or self.trip.line.code,
            "from_stop": self.origin.code,
            "from_name": str(self.origin),
            "to_stop": self.destination.code,
            "to_name": str(self.destination),
            "timezone": self.timetable.timezone,
            "departure_at": self.earliest,
            "arrival_at": self.arrival_at,
            "run": self.run,
            "from_position": self.boarding.position,
            "to_position": self.alighting.position,
            "occupied_until": self.occupied_until,
        }


@dataclass(frozen=True)
class Connection:
    """The ways in which a trip goes from one stop to another on a service day."""

    timetable: Timetable
    trip: Trip
    calls: Sequence[Call]
    date: date
    origin: Stop
    destination: Stop
    legs: list[Leg]
    runs: list[range]

    def ride(self, pickup_time: Pickup = None) -> Ride:
        if isinstance(pickup_time, datetime):
            pickup_time = int((pickup_time - day_start(self.date, self.timetable.zone)).total_seconds())
        for leg in self.legs:
            if departure := _departure(self.runs, *leg, pickup_time):
                return self._ride(leg, *departure)
        offers = "; ".join(dict.fromkeys(offer for leg in self.legs for offer in _offers(self.runs, *leg)))
        raise ValidationError({"pickup_time": _("Choose a time at which the trip leaves this stop: %s.") % offers})

    def whole_ride(self, leg: Leg, run: int) -> Ride:
        """With no time chosen, if the leg starts in a window."""
        opens, closes = _span(*leg)
        return self._ride(leg, run, opens + run, closes + run)

    def _ride(self, leg: Leg, run: int, first: int, last: int) -> Ride:
        earliest, latest = (moment(self.date, seconds, self.timetable.zone) for seconds in (first, last))
        return Ride(
            self.timetable, self.trip, self.calls, self.date, self.origin, self.destination, *leg, run, earliest, latest
        )


class UnknownTrip(ValidationError):
    def __init__(self) -> None:
        super().__init__({"trip": _("The timetable has no such trip.")})


def find_ride(
    timetable: Timetable | None, trip: str, date: date, from_stop: str, to_stop: str, pickup_time: Pickup = None
) -> Ride:
    return find_connection(timetable, trip, date, from_stop, to_stop).ride(pickup_time)


def find_connection(timetable: Timetable | None, trip: str, date: date, from_stop: str, to_stop: str) -> Connection:
    if not timetable or not (loaded := load_trip(timetable, trip, date)):
        raise UnknownTrip
    found, runs = loaded
    if not runs:
        raise ValidationError({"date": _("The trip does not run on that day.")})
    ends = load_ride_ends(timetable, [from_stop, to_stop])
    return connection_on(timetable, found, calls_of(found), date, ends.get(from_stop), ends.get(to_stop))


def connection_on(
    timetable: Timetable,
    trip: Trip,
    calls: Sequence[Call],
    date: date,
    origin: RideEnd | None,
    destination: RideEnd | None,
) -> Connection:
    """Makes no query, and does not ask whether the trip runs on that day."""
    if runs_backwards(calls, trip.times):
        raise ValidationError({"trip": _("The trip’s times run backwards, so it cannot be booked.")})
    start, boardings = _visits_to(origin, trip, calls, "from_stop")
    end, alightings = _visits_to(destination, trip, calls, "to_stop")
    if (start.parent_code or start.code) == (end.parent_code or end.code):
        raise ValidationError({"to_stop": _("The ride would end at the stop where it starts.")})
    legs = _legs(boardings, alightings, within_call=is_single_area(calls))
    return Connection(timetable, trip, calls, date, start, end, legs, _runs(trip, _visit(trip, calls, 0)))


def _visit(trip: Trip, calls: Sequence[Call], position: int) -> Visit:
    return Visit(position, calls[position], trip.times[2 * position], trip.times[2 * position + 1])


def _visits_to(end: RideEnd | None, trip: Trip, calls: Sequence[Call], field: str) -> tuple[Stop, list[Visit]]:
    if end and (found := [_visit(trip, calls, n) for n, call in enumerate(calls) if end.is_served_by(call)]):
        return end.stop, found
    raise ValidationError({field: _("The trip does not serve this stop.")})


def _legs(boardings: list[Visit], alightings: list[Visit], *, within_call: bool) -> list[Leg]:
    """The ways from one stop to the other: by arrival and, on a loop, the shortest first.

    A stop with a time of its own may also lie in one of the trip's areas. Its own time comes first.
    """
    boardings = [visit for visit in boardings if visit.call.pickup_type != NEVER]
    alightings = [visit for visit in alightings if visit.call.drop_off_type != NEVER]
    if not boardings:
        raise ValidationError({"from_stop": _("The trip takes on no passengers at this stop.")})
    if not alightings:
        raise ValidationError({"to_stop": _("The trip sets down no passengers at this stop.")})
    legs = [
        (boarding, alighting)
        for alighting in alightings
        for boarding in reversed(boardings)
        if (boarding.position < alighting.position or within_call)
        and _earliest_departure(boarding) <= _latest_arrival(alighting)
    ]
    if not legs and set(boardings) & set(alightings):
        raise ValidationError({"to_stop": _("The trip takes nobody from one stop of this area to another.")})
    if not legs:
        raise ValidationError({"to_stop": _("The stops are in the wrong order: this one must come after the first.")})
    return sorted(legs, key=lambda leg: sum(visit.call.is_window for visit in leg))


def _earliest_departure(visit: Visit) -> int:
    return visit.start if visit.call.is_window else visit.end


def _latest_arrival(visit: Visit) -> int:
    return visit.end if visit.call.is_window else visit.start


def _runs(trip: Trip, first: Visit) -> list[range]:
    """Per period, the values of `Ride.run`. A trip that starts with a window has no departure to repeat."""
    if not trip.frequencies or first.call.is_window:
        return _ONCE
    periods = [range(start - first.end, end - first.end, headway) for start, end, headway, _exact in trip.frequencies]
    if not any(periods):
        raise ValidationError({"trip": _("The timetable gives this trip no departure.")})
    return [period for period in periods if period]


def _span(boarding: Visit, alighting: Visit) -> tuple[int, int]:
    """The earliest and the latest departure, at the trip's own times."""
    return _earliest_departure(boarding), min(boarding.end, _latest_arrival(alighting))


def _departure(runs: list[range], boarding: Visit, alighting: Visit, pickup: int | None) -> tuple[int, int, int] | None:
    """The run, and the earliest and latest departure. None if the leg does not leave at that time."""
    opens, closes = _span(boarding, alighting)
    if pickup is None:
        return (0, opens, closes) if runs == _ONCE else None
    wishes = [(pickup, pickup)]
    if not boarding.call.is_window:  # people and timetables name the minute, where a feed may have seconds
        wishes.append((pickup - pickup % 60, pickup - pickup % 60 + 59))
    for (earliest, latest), period in product(wishes, runs):
        for run in period[bisect_left(period, earliest - closes) :][:1]:  # the first that has not left by then
            if (leaves := max(earliest, opens + run)) <= latest:
                return run, leaves, leaves
    return None


def _offers(runs: list[range], boarding: Visit, alighting: Visit) -> Iterator[str]:
    opens, closes = _span(boarding, alighting)
    for period in runs:
        first, last = (short_span(opens + run, closes + run) for run in (period[0], period[-1]))
        times = {"minutes": period.step / 60, "first": first, "last": last}
        yield first if len(period) == 1 else _("every %(minutes)g minutes from %(first)s to %(last)s") % times
