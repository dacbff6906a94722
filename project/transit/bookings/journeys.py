"""Finding booked journeys in a version of the timetable, by their stops and their time.

Many feeds assign their trips' ids anew with each edition, so an id only decides between rides that fit equally well.
A line is loaded when it is first needed, and the rest happens in memory.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import cache, cached_property, partial
from operator import itemgetter
from typing import NamedTuple

from django.core.exceptions import ValidationError

from project.transit.bookings.rides import Pickup, Ride, ride_on
from project.transit.bookings.terms import Places, bookable, places_of, settings_of
from project.transit.models import Booking, Line, LineSettings, Timetable, Trip
from project.transit.timetable.calendars import services_on
from project.transit.timetable.calls import Call, load_calls
from project.transit.timetable.clock import day_start
from project.transit.timetable.lookup import RideEnd, load_ride_ends
from project.transit.timetable.storage import batched

NEAR = timedelta(minutes=15)
"""A ride this close to the promised time is taken for the promised one, whatever its id."""
FAR = timedelta(minutes=59)
"""How far to look for room where a booking's own trip has moved and is full."""

_DAYS = [timedelta(days=n) for n in (0, -1, 1)]  # 00:30 may be 24:30 of the day before


def same_minute(one: datetime, other: datetime) -> bool:
    """Passengers are told the minute, where a feed may have seconds."""
    return one.timestamp() // 60 == other.timestamp() // 60


class _Departure(NamedTuple):
    distance: float
    code: str
    day: date
    seconds: int
    trip: Trip


class _Pattern:
    """A line's trips that share their calls."""

    def __init__(self, calls: Sequence[Call], trips: list[Trip]) -> None:
        self.calls, self.trips = calls, trips
        self.services = {trip.service_id for trip in trips}
        self._repeating = [trip for trip in trips if trip.frequencies and not calls[0].is_window]
        self._single = [trip for trip in trips if not trip.frequencies or calls[0].is_window]
        self._sorted: dict[int, list[tuple[int, Trip]]] = {}

    def boardings(self, origin: RideEnd, destination: RideEnd) -> list[int]:
        """The positions from which it may lead there. `ride_on` has the last word."""
        starts, ends = (
            [n for n, call in enumerate(self.calls) if call.stop in end.stops or call.group in end.groups]
            for end in (origin, destination)
        )
        return [position for position in starts if ends and position <= ends[-1]]

    def departures(self, position: int, first: int, wanted: int, last: int) -> Iterator[tuple[int, Trip]]:
        """Those from `first` to `last`, in seconds of the service day. Of a window, the one nearest to `wanted`."""
        start, end = 2 * position, 2 * position + 1
        is_window = self.calls[position].is_window
        for trip in self._repeating:
            offset = trip.times[end] - trip.times[1]
            for opens, closes, headway, _exact in trip.frequencies:
                runs = range(opens + offset, closes + offset, headway)
                wait = trip.times[end] - trip.times[start] if is_window else 0
                for leaves in runs[bisect_left(runs, first) : bisect_right(runs, last + wait)]:
                    yield min(max(wanted, leaves - wait), leaves), trip
        if is_window:
            nearest = ((min(max(wanted, trip.times[start]), trip.times[end]), trip) for trip in self._single)
            yield from (found for found in nearest if first <= found[0] <= last)
            return
        if position not in self._sorted:
            self._sorted[position] = sorted(((trip.times[end], trip) for trip in self._single), key=itemgetter(0))
        times = self._sorted[position]
        yield from times[bisect_left(times, first, key=itemgetter(0)) : bisect_right(times, last, key=itemgetter(0))]


_Way = tuple[_Pattern, int]
"""A pattern, and a position at which to board."""


class Journeys:
    def __init__(self, timetable: Timetable, bookings: Sequence[Booking], settings: Iterable[LineSettings]) -> None:
        """`settings` stand in for those lines' stored ones."""
        self._timetable, self._bookings = timetable, bookings
        self._ends = load_ride_ends(timetable, (code for b in bookings for code in (b.from_stop, b.to_stop)))
        self._lines = {line.code: line for line in Line.objects.filter(timetable=timetable)}
        self._settings = settings_of(self._lines.values()) | {row.line_code: row for row in settings}
        self._calls: dict[int, Sequence[Call]] = {}
        self._patterns: dict[str, list[_Pattern]] = {}
        self._trips: dict[str, Trip] = {}
        self._ways: dict[tuple[str, str, str], list[_Way]] = {}
        self._services: dict[date, set[int]] = {}
        self._day_start = cache(partial(day_start, zone=timetable.zone))
        self._rides: dict[tuple[str, date, str, str, Pickup], Ride | None] = {}

    def places(self, ride: Ride) -> Places:
        return places_of(ride.trip, self._settings[ride.trip.line.code])

    def on_own_trip(self, booking: Booking, at: datetime | None) -> Ride | None:
        """The ride at that time or, for None, at the one time that the trip has."""
        ways = self._ways_for(booking)
        trip = self._trips.get(booking.trip)
        if not trip or trip.service_id not in self._services_on(booking.date):
            return None
        if not any(pattern.trips[0].line_id == trip.line_id for pattern, _position in ways):
            return None  # the id has gone to another line's trip
        ride = self._ride(booking, trip, booking.date, at)
        return ride if ride and ride.earliest == ride.latest else None

    def at(self, booking: Booking, at: datetime) -> list[Ride]:
        """The rides between the booking's stops that leave in that minute."""
        minute = at.replace(second=0, microsecond=0)
        departures = self._departures(booking, minute, at, minute + timedelta(seconds=59))
        return list(self._rides_of(booking, departures))

    def instead(self, booking: Booking, now: datetime) -> Iterator[Ride]:
        """Rides at other times, the best first. Of those that have left, only the own trip's."""
        promised = booking.promised_departure_at

        def within(reach: timedelta) -> Iterator[Ride]:
            departures = self._departures(booking, promised - reach, promised, promised + reach)
            departures.sort(key=lambda departure: departure.code != booking.trip)
            return (ride for ride in self._rides_of(booking, departures) if now < ride.earliest)

        yield from within(NEAR)
        if own := self.on_own_trip(booking, None):
            yield own
            yield from within(FAR)

    def _departures(self, booking: Booking, first: datetime, wanted: datetime, last: datetime) -> list[_Departure]:
        """The nearest first."""
        found, ways = [], self._ways_for(booking)
        for day in (booking.date + days for days in _DAYS):
            start = self._day_start(day)
            span = [int((at - start).total_seconds()) for at in (first, wanted, last)]
            if span[-1] >= 0:
                found += [
                    _Departure(abs(seconds - span[1]), trip.code, day, seconds, trip)
                    for pattern, position in ways
                    for seconds, trip in pattern.departures(position, *span)
                    if trip.service_id in self._services_on(day)
                ]
        return sorted(found, key=itemgetter(0, 1, 2, 3))

    def _rides_of(self, booking: Booking, departures: Iterable[_Departure]) -> Iterator[Ride]:
        return filter(None, (self._ride(booking, found.trip, found.day, found.seconds) for found in departures))

    def _ride(self, booking: Booking, trip: Trip, day: date, pickup: Pickup) -> Ride | None:
        key = trip.code, day, booking.from_stop, booking.to_stop, pickup
        if key not in self._rides:
            ends = self._ends.get(booking.from_stop), self._ends.get(booking.to_stop)
            try:
                self._rides[key] = ride_on(self._timetable, trip, self._calls[trip.pattern_id], day, *ends, pickup)
            except ValidationError:
                self._rides[key] = None
        return self._rides[key]

    def _ways_for(self, booking: Booking) -> list[_Way]:
        """Lines get new ids too. So where the booking's line does not link its stops that day, other lines count."""
        ways, services = self._ways_on(booking.line, booking), self._services_on(booking.date)
        if any(not services.isdisjoint(pattern.services) for pattern, _position in ways):
            return ways
        if not (origin := self._ends.get(booking.from_stop)):
            return []
        lines = {line for code in origin.stops | origin.groups for line in self._bookable_lines_at.get(code, ())}
        if own := self._trips.get(booking.trip):
            lines.add(own.line.code)
        return [way for line in lines | {booking.line} for way in self._ways_on(line, booking)]

    @cached_property
    def _bookable_lines_at(self) -> dict[str | None, set[str]]:
        """By the code of a stop or a group. This also loads the lines that the bookings' trips now belong to."""
        lines = defaultdict(set)
        for code in bookable(Line.objects.filter(timetable=self._timetable)).values_list("code", flat=True):
            for pattern in self._patterns_of(code):
                for call in pattern.calls:
                    lines[call.stop or call.group].add(code)
        for codes in batched({booking.trip for booking in self._bookings} - self._trips.keys()):
            trips = Trip.objects.filter(timetable=self._timetable, code__in=codes)
            for code in set(trips.values_list("line__code", flat=True)):
                self._patterns_of(code)
        return lines

    def _ways_on(self, line: str, booking: Booking) -> list[_Way]:
        key = line, booking.from_stop, booking.to_stop
        if key not in self._ways:
            origin, destination = self._ends.get(booking.from_stop), self._ends.get(booking.to_stop)
            self._ways[key] = [
                (pattern, position)
                for pattern in self._patterns_of(line)
                for position in (pattern.boardings(origin, destination) if origin and destination else ())
            ]
        return self._ways[key]

    def _patterns_of(self, code: str) -> list[_Pattern]:
        if code not in self._patterns:
            trips = defaultdict(list)
            for trip in self._lines[code].trips.all() if code in self._lines else ():
                trips[trip.pattern_id].append(trip)
                self._trips[trip.code] = trip
            calls = load_calls(trips) if trips else {}
            self._calls.update(calls)
            self._patterns[code] = [_Pattern(calls[key], trips[key]) for key in calls]
        return self._patterns[code]

    def _services_on(self, day: date) -> set[int]:
        if day not in self._services:
            self._services[day] = set(services_on(self._timetable, day).values_list("pk", flat=True))
        return self._services[day]
