"""Finding booked journeys in a version of the timetable, by their stops and their time.

Many feeds assign their trips' ids anew with each edition, so an id only decides between rides that fit equally well.
A line is loaded when it is first needed, and the rest happens in memory.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from operator import itemgetter
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.utils.functional import cached_property

from project.transit.bookings.rides import Pickup, Ride, connection_on
from project.transit.bookings.terms import Places, bookable, places_of, settings_of
from project.transit.models import Booking, Line, LineSettings, Timetable, Trip
from project.transit.timetable.calendars import services_on
from project.transit.timetable.calls import Call, load_calls
from project.transit.timetable.clock import day_start
from project.transit.timetable.lookup import RideEnd, load_ride_ends
from project.transit.timetable.storage import batched

NEAR = 15 * 60
"""In seconds. A ride this close to the promised time is taken for the promised one, whatever its id."""
FAR = 59 * 60
"""How far to look for room where a booking's own trip has moved and is full."""


_TRIP_FIELDS = ("code", "line", "service", "pattern", "times", "frequencies", "wheelchair_accessible")


def same_minute(one: datetime, other: datetime) -> bool:
    """Passengers are told the minute, where a feed may have seconds."""
    return one.timestamp() // 60 == other.timestamp() // 60


class _Departure(NamedTuple):
    distance: int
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
        self._at_stop: dict[str, list[int]] = defaultdict(list)
        self._in_group: dict[str | None, list[int]] = defaultdict(list)
        for position, call in enumerate(calls):
            (self._at_stop[call.stop] if call.stop else self._in_group[call.group]).append(position)
        last_start = max((period[1] for trip in self._repeating for period in trip.frequencies), default=0)
        self.end = last_start + max(max(trip.times) for trip in trips)
        """No departure is later, in seconds of the service day."""

    def boardings(self, origin: RideEnd, destination: RideEnd) -> list[int]:
        """The positions from which it may lead there. `connection_on` has the last word."""
        last = max(self._positions(destination), default=-1)
        return [position for position in self._positions(origin) if position <= last]

    def _positions(self, end: RideEnd) -> list[int]:
        found = [position for code in end.stops for position in self._at_stop.get(code, ())]
        return found + [position for code in end.groups for position in self._in_group.get(code, ())]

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
        self._services: dict[date, set[int]] = {}
        self._days: dict[date, list[tuple[date, int]]] = {}
        self._ways: dict[tuple[str, str, str, date], list[_Way]] = {}
        self._rides: dict[tuple[str, date, str, str, Pickup], Ride | None] = {}

    def places(self, ride: Ride) -> Places:
        return places_of(ride.trip, self._settings[ride.trip.line.code])

    def on_own_trip(self, booking: Booking, at: datetime | None) -> Ride | None:
        """The ride at that time or, for None, at the one time that the trip has."""
        ways = self._ways_for(booking)  # also loads the trip
        trip = self._trips.get(booking.trip)
        if not trip or trip.service_id not in self._services_on(booking.date):
            return None
        if not any(pattern.trips[0].line_id == trip.line_id for pattern, _position in ways):
            return None  # the id has gone to another line's trip
        ride = self._ride(booking, trip, booking.date, at)
        return ride if ride and ride.earliest == ride.latest else None

    def at(self, booking: Booking, at: datetime) -> list[Ride]:
        """The rides between the booking's stops that leave in that minute."""
        departures = self._departures(booking, at, before=at.second, after=59 - at.second)
        return list(self._rides_of(booking, departures)) if departures else []

    def instead(self, booking: Booking, now: datetime) -> Iterator[Ride]:
        """Rides at other times, the best first. Of those that have left, only the own trip's."""
        promised = booking.promised_departure_at

        def within(reach: int) -> Iterator[Ride]:
            departures = self._departures(booking, promised, before=reach, after=reach)
            departures.sort(key=lambda departure: departure.code != booking.trip)
            return (ride for ride in self._rides_of(booking, departures) if now < ride.earliest)

        yield from within(NEAR)
        if own := self.on_own_trip(booking, None):
            yield own
            yield from within(FAR)

    def _departures(self, booking: Booking, at: datetime, *, before: int, after: int) -> list[_Departure]:
        """Those up to so many seconds before and after that moment, the nearest first."""
        found, timestamp = [], int(at.timestamp())
        for pattern, position in self._ways_for(booking):
            for day, start in self._days_around(booking.date):
                wanted = timestamp - start
                if -after <= wanted <= pattern.end + before:
                    for seconds, trip in pattern.departures(position, wanted - before, wanted, wanted + after):
                        if trip.service_id in self._services_on(day):
                            found.append(_Departure(abs(seconds - wanted), trip.code, day, seconds, trip))
        return sorted(found, key=itemgetter(0, 1, 2, 3))

    def _days_around(self, day: date) -> list[tuple[date, int]]:
        """Service days, each with the timestamp that it counts from. 00:30 may be 24:30 of the day before."""
        if day not in self._days:
            days = [day + timedelta(days=n) for n in (0, -1, 1)]
            self._days[day] = [(one, int(day_start(one, self._timetable.zone).timestamp())) for one in days]
        return self._days[day]

    def _rides_of(self, booking: Booking, departures: Iterable[_Departure]) -> Iterator[Ride]:
        return filter(None, (self._ride(booking, found.trip, found.day, found.seconds) for found in departures))

    def _ride(self, booking: Booking, trip: Trip, day: date, pickup: Pickup) -> Ride | None:
        key = trip.code, day, booking.from_stop, booking.to_stop, pickup
        if key not in self._rides:
            ends = self._ends.get(booking.from_stop), self._ends.get(booking.to_stop)
            try:
                connection = connection_on(self._timetable, trip, self._calls[trip.pattern_id], day, *ends)
                self._rides[key] = connection.ride(pickup)
            except ValidationError:
                self._rides[key] = None
        return self._rides[key]

    def _ways_for(self, booking: Booking) -> list[_Way]:
        key = booking.line, booking.from_stop, booking.to_stop, booking.date
        if key not in self._ways:
            self._ways[key] = self._find_ways(booking)
        return self._ways[key]

    def _find_ways(self, booking: Booking) -> list[_Way]:
        """Lines get new ids too. So where the booking's line does not link its stops that day, other lines count."""
        ways, services = self._ways_on(booking.line, booking), self._services_on(booking.date)
        if any(not services.isdisjoint(pattern.services) for pattern, _position in ways):
            return ways
        if not (origin := self._ends.get(booking.from_stop)):
            return []
        lines = {line for code in origin.stops | origin.groups for line in self._bookable_lines_at.get(code, ())}
        lines |= self._moved_to.get(booking.line, set())
        return [way for line in lines | {booking.line} for way in self._ways_on(line, booking)]

    @cached_property
    def _bookable_lines_at(self) -> dict[str | None, set[str]]:
        """By the code of a stop or a group."""
        lines = defaultdict(set)
        for code in bookable(Line.objects.filter(timetable=self._timetable)).values_list("code", flat=True):
            for pattern in self._patterns_of(code):
                for call in pattern.calls:
                    lines[call.stop or call.group].add(code)
        return lines

    @cached_property
    def _moved_to(self) -> dict[str, set[str]]:
        """By the code of a booked line, the lines that now have its booked trips, whether bookable or not."""
        before, lines = {booking.trip: booking.line for booking in self._bookings}, defaultdict(set)
        for codes in batched(before):
            trips = Trip.objects.filter(timetable=self._timetable, code__in=codes)
            for trip, line in trips.values_list("code", "line__code"):
                lines[before[trip]].add(line)
        return lines

    def _ways_on(self, line: str, booking: Booking) -> list[_Way]:
        origin, destination = self._ends.get(booking.from_stop), self._ends.get(booking.to_stop)
        if not origin or not destination:
            return []
        return [(p, position) for p in self._patterns_of(line) for position in p.boardings(origin, destination)]

    def _patterns_of(self, code: str) -> list[_Pattern]:
        if code not in self._patterns:
            trips = defaultdict(list)
            for trip in self._lines[code].trips.only(*_TRIP_FIELDS) if code in self._lines else ():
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
