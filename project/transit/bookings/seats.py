"""Free places. A booking takes its places from boarding to alighting, so a seat can be sold once per leg."""

from collections.abc import Container
from datetime import timedelta
from uuid import UUID

from project.transit.bookings.rides import Ride
from project.transit.bookings.terms import Places
from project.transit.models import Booking


def free_places(ride: Ride, total: Places, *, livemode: bool, without: Container[UUID] = ()) -> Places:
    """What is free for the whole ride, not counting the bookings in `without`. Each mode has the vehicle to itself."""
    # Where a window runs around the clock, a ride holds its places into the next service day.
    days = [ride.date + timedelta(days=n) for n in ((-1, 0, 1) if ride.boarding.call.is_window else (0,))]
    others = Booking.objects.filter(
        livemode=livemode, status=Booking.Status.CONFIRMED, trip=ride.trip.code, date__in=days, run=ride.run
    )
    # A point of the trip is a time and a position: the time orders windows, the position stops in one minute.
    start, end = (ride.earliest, ride.boarding.position), (ride.occupied_until, ride.alighting.position)
    changes = []
    for key, departure, boards, until, alights, passengers, wheelchairs in others.values_list(
        "pk", "departure_at", "from_position", "occupied_until", "to_position", "passengers", "wheelchairs"
    ):
        if key not in without and (departure, boards) < end and start < (until, alights):
            changes.append(((departure, boards), passengers - wheelchairs, wheelchairs))
            changes.append(((until, alights), wheelchairs - passengers, -wheelchairs))
    least = free = total
    for _point, seats, wheelchairs in sorted(changes):  # at one point, people get off first
        free = Places(free.seats - seats, free.wheelchairs - wheelchairs)
        least = Places(*map(min, least, free))
    return Places(max(least.seats, 0), max(least.wheelchairs, 0))
