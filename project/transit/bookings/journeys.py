"""Finding a booked journey again in another version of the timetable."""

from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple, Self

from django.core.exceptions import ValidationError
from django.db.models import Exists, OuterRef

from project.transit.bookings.rides import Ride, find_ride
from project.transit.models import Booking, PatternCall, Timetable, Trip
from project.transit.timetable.calendars import services_on
from project.transit.timetable.clock import day_start


class Journey(NamedTuple):
    line: str
    trip: str
    date: date
    from_stop: str
    to_stop: str
    departure_at: datetime

    @classmethod
    def of(cls, booking: Booking) -> Self:
        return cls(*(getattr(booking, name) for name in cls._fields))


def find_again(timetable: Timetable, journey: Journey) -> Ride | None:
    """The booked time counts for more than the trip's id, which many feeds assign anew with each edition."""
    ride = on_own_trip(timetable, journey)
    if ride and ride.earliest == journey.departure_at:
        return ride
    return _on_another_trip(timetable, journey) or ride


def on_own_trip(timetable: Timetable, journey: Journey) -> Ride | None:
    """The ride at the booked time or, if the trip keeps fixed times, at its new one."""
    ride = _ride(timetable, journey, journey.trip, journey.departure_at) or _ride(
        timetable, journey, journey.trip, None
    )
    return ride if ride and ride.earliest == ride.latest else None


def _ride(timetable: Timetable, journey: Journey, trip: str, pickup: datetime | None) -> Ride | None:
    with suppress(ValidationError):
        return find_ride(timetable, trip, journey.date, journey.from_stop, journey.to_stop, pickup)
    return None


def _on_another_trip(timetable: Timetable, journey: Journey) -> Ride | None:
    """The ride between the same stops at the booked time, if exactly one trip of the line offers it."""
    seconds = (journey.departure_at - day_start(journey.date, timetable.zone)).total_seconds()
    trips = Trip.objects.filter(
        line__timetable=timetable, line__code=journey.line, service__in=services_on(timetable, journey.date)
    ).annotate(has_window=Exists(PatternCall.objects.filter(pattern=OuterRef("pattern"), is_window=True)))
    rides = [
        ride
        for code, times, repeats, has_window in trips.values_list("code", "times", "frequencies", "has_window")
        if (seconds in times or repeats or has_window)
        and (ride := _ride(timetable, journey, code, journey.departure_at))
        and ride.earliest == journey.departure_at
    ]
    return rides[0] if len(rides) == 1 else None
