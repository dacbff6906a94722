"""Free places. A booking takes its places from boarding to alighting, so a seat can be sold once per leg."""

from bisect import bisect_left, bisect_right
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from project.transit.bookings.rides import Ride
from project.transit.bookings.terms import Places
from project.transit.models import Booking
from project.transit.models.bookings import SEATED_FLAGS
from tenants.context import current_city_id
from tenants.db.sql import Statement

Point = tuple[datetime, int]
"""A time and a position on the trip. The time orders rides in a window, and the position stops in one minute."""


class Bus(NamedTuple):
    """Whose places bookings share. Each mode has the vehicle to itself, and so has each run of a repeating trip."""

    livemode: bool
    trip: str
    run: int


class Seated(NamedTuple):
    id: UUID
    departure_at: datetime
    from_position: int
    occupied_until: datetime
    to_position: int
    passengers: int
    wheelchairs: int


# A planner without statistics must find only the trip's index attractive. Hence the order, and the spelling of the
# mode, the status and the days.
_SELECT = f"""
    SELECT {", ".join(Seated._fields)} FROM transit_booking
    WHERE municipality_id = %(city)s AND trip = %(trip)s AND run = %(run)s
      AND (livemode AND %(livemode)s OR NOT livemode AND NOT %(livemode)s)
      AND status || '' = '{Booking.Status.CONFIRMED}' AND flag IN {SEATED_FLAGS}
"""
_SEATED = Statement(
    f"{_SELECT} AND date IN (%(before)s, %(day)s, %(after)s)",
    postgresql=f"{_SELECT} AND date BETWEEN %(before)s AND %(after)s ORDER BY date",
    prepared=True,
)


def wanted_by(booking: Booking | Seated) -> Places:
    return Places(booking.passengers - booking.wheelchairs, booking.wheelchairs)


def legs_of(ride: Ride) -> tuple[Point, Point]:
    return (ride.earliest, ride.boarding.position), (ride.occupied_until, ride.alighting.position)


class Load:
    """How many places of a bus are taken from each point to the next."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self._seats: list[int] = []
        self._wheelchairs: list[int] = []

    def add(self, start: Point, end: Point, places: Places) -> None:
        for leg in range(self._split_at(start), self._split_at(end)):
            self._seats[leg] += places.seats
            self._wheelchairs[leg] += places.wheelchairs

    def add_booking(self, booking: Booking | Seated) -> None:
        start, end = (booking.departure_at, booking.from_position), (booking.occupied_until, booking.to_position)
        self.add(start, end, wanted_by(booking))

    def free(self, start: Point, end: Point, total: Places) -> Places:
        """What is free all the way."""
        legs = slice(max(bisect_right(self.points, start) - 1, 0), bisect_left(self.points, end))
        seats, wheelchairs = max(self._seats[legs], default=0), max(self._wheelchairs[legs], default=0)
        return Places(max(total.seats - seats, 0), max(total.wheelchairs - wheelchairs, 0))

    def _split_at(self, point: Point) -> int:
        index = bisect_left(self.points, point)
        if index == len(self.points) or self.points[index] != point:
            self.points.insert(index, point)
            for taken in (self._seats, self._wheelchairs):
                taken.insert(index, taken[index - 1] if index else 0)
        return index


def seated_around(bus: Bus, day: date) -> list[Seated]:
    """The bookings that hold its places on that service day or a neighbouring one, as a window may span midnight."""
    days = {name: str(day + timedelta(days=n)) for name, n in (("before", -1), ("day", 0), ("after", 1))}
    return _SEATED.fetch(Seated, city=current_city_id(), **days, **bus._asdict())


def _load_on(ride: Ride, *, livemode: bool) -> Load:
    load = Load()
    for booking in seated_around(Bus(livemode, ride.trip.code, ride.run), ride.date):
        load.add_booking(booking)
    return load


def free_places(ride: Ride, total: Places, *, livemode: bool) -> Places:
    """What is free for the whole ride. For a window with no time chosen, that is what is free throughout."""
    return _load_on(ride, livemode=livemode).free(*legs_of(ride), total)


def most_free_places(ride: Ride, total: Places, *, livemode: bool) -> Places:
    """For a window with no time chosen, the most seats and the most wheelchair places that any pickup time has."""
    load = _load_on(ride, livemode=livemode)
    # Places become free only where somebody gets off, so the best time is such a point, just after one, or the first.
    times = {at + timedelta(minutes=n) for at, _position in load.points for n in (0, 1)}
    pickups = [ride.earliest, *(at for at in times if ride.earliest < at <= ride.latest)]
    free = [load.free(*legs_of(replace(ride, earliest=at, latest=at)), total) for at in pickups]
    return Places(*map(max, zip(*free, strict=True)))
