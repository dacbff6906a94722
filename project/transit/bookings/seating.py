"""Who rides where under a timetable. This decides and stores nothing, so a preview and the change itself agree."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, datetime
from itertools import chain
from typing import Any
from uuid import UUID

from project.transit.bookings.journeys import Journeys, same_minute
from project.transit.bookings.rides import Ride
from project.transit.bookings.seats import Bus, Load, legs_of, seated_around, wanted_by
from project.transit.bookings.terms import Places
from project.transit.models import Booking

Values = dict[str, Any]
"""By a booking's fields."""

Flag = Booking.Flag


class Seating:
    """Seats go first to bookings whose trip and time are unchanged, then to those whose promised time still runs, then
    to the rescheduled, and last to those who were told that they have no ride. Within a group, the earlier comes first.
    """

    def __init__(
        self, journeys: Journeys, now: datetime, still_working: Callable[[], None], *, is_partial: bool
    ) -> None:
        """`is_partial` says that there are more bookings than `assign` gets. They keep the places that they have."""
        self._journeys, self._now, self._is_partial = journeys, now, is_partial
        self._still_working = still_working
        self._loads: defaultdict[Bus, Load] = defaultdict(Load)
        self._counted: set[UUID] = set()
        self._read: set[tuple[Bus, date]] = set()
        self._first_aboard: dict[tuple[Bus, date], Booking] = {}
        self._outcomes: dict[Booking, Values] = {}

    def assign(self, bookings: Sequence[Booking]) -> dict[Booking, Values]:
        """The bookings, oldest first, with their values under the timetable. Those under way may be left out."""
        if self._is_partial:
            self._counted.update(booking.pk for booking in bookings)
        coming = []
        for booking in bookings:
            if self._now < booking.last_departure_at:
                coming.append(booking)
            elif booking.has_seat:
                self._keep_aboard(booking)
        for told_off in (False, True):
            waiting = [booking for booking in coming if booking.told_off == told_off]
            for seat in (self._unchanged, self._at_promised_time, self._at_another_time):
                waiting = list(self._passed_over(seat, waiting))
        return self._outcomes

    def _passed_over(self, seat: Callable[[Booking], bool], bookings: list[Booking]) -> Iterator[Booking]:
        for count, booking in enumerate(bookings, start=1):
            if not seat(booking):
                yield booking
            if count % 5000 == 0:
                self._still_working()

    def _keep_aboard(self, booking: Booking) -> None:
        """The passenger is on the bus, whatever the timetable says. Their places must not be sold further along."""
        if rides := self._journeys.at(booking, booking.departure_at):
            ride = self._by_preference(booking, rides)[0]
            self._take(booking, ride, None)
            self._outcomes[booking] = ride.facts()
        else:
            self._loads[Bus(booking.livemode, booking.trip, booking.run)].add_booking(booking)

    def _unchanged(self, booking: Booking) -> bool:
        if booking.flag:
            return False
        ride = self._journeys.on_own_trip(booking, booking.promised_departure_at)
        return bool(ride and self._seat(booking, ride))

    def _at_promised_time(self, booking: Booking) -> bool:
        """While a ride leaves at the promised time, the booking stays with that time, with a seat or without."""
        rides = self._journeys.at(booking, booking.promised_departure_at)
        rides = [ride for ride in rides if self._now < ride.earliest or ride.trip.code == booking.trip]
        return bool(rides) and self._seat_on_any(booking, iter(self._by_preference(booking, rides)))

    def _at_another_time(self, booking: Booking) -> bool:
        if not self._seat_on_any(booking, self._journeys.instead(booking, self._now)):
            self._settle(booking, {}, Flag.NOT_SERVED)
        return True

    def _seat_on_any(self, booking: Booking, rides: Iterator[Ride]) -> bool:
        """False if there is no ride at all."""
        if not (first := next(rides, None)):
            return False
        full = []
        for ride in chain([first], rides):
            if self._seat(booking, ride):
                return True
            full.append(ride)
        shown = next((ride for ride in full if ride.trip.code == booking.trip), first)
        self._settle(booking, shown.facts(), Flag.NO_SEAT)
        return True

    def _by_preference(self, booking: Booking, rides: list[Ride]) -> list[Ride]:
        """Of several buses at one time, those who shared one share one again. Mixed, their groups might not all fit."""

        def rank(ride: Ride) -> tuple[bool, bool, bool]:
            first = self._first_aboard.get((_bus(booking, ride), ride.date))
            shared = first and (first.trip, first.run, first.date) == (booking.trip, booking.run, booking.date)
            return not shared, first is not None, ride.trip.code != booking.trip

        return sorted(rides, key=rank) if len(rides) > 1 else rides

    def _seat(self, booking: Booking, ride: Ride) -> bool:
        if not self._take(booking, ride, self._journeys.places(ride)):
            return False
        as_told = same_minute(ride.earliest, booking.promised_departure_at) and not booking.told_off
        self._settle(booking, ride.facts(), "" if as_told else Flag.RESCHEDULED)
        return True

    def _take(self, booking: Booking, ride: Ride, total: Places | None) -> bool:
        """Take the booking's places, if that many are free of the total. Without one, take them in any case."""
        bus, legs, wanted = _bus(booking, ride), legs_of(ride), wanted_by(booking)
        load = self._load_of(bus, ride.date)
        if total and not wanted.fit_into(load.free(*legs, total)):
            return False
        load.add(*legs, wanted)
        self._first_aboard.setdefault((bus, ride.date), booking)
        return True

    def _load_of(self, bus: Bus, day: date) -> Load:
        if self._is_partial and (bus, day) not in self._read:
            self._read.add((bus, day))
            for other in seated_around(bus, day):
                if other.id not in self._counted:
                    self._counted.add(other.id)
                    self._loads[bus].add_booking(other)
        return self._loads[bus]

    def _settle(self, booking: Booking, values: Values, flag: str) -> None:
        can_ride = flag == Flag.RESCHEDULED and self._now < values["departure_at"]
        is_news = can_ride if booking.told_off else bool(flag)
        self._outcomes[booking] = values | {"flag": str(flag), "needs_attention": is_news and booking.livemode}


def _bus(booking: Booking, ride: Ride) -> Bus:
    return Bus(booking.livemode, ride.trip.code, ride.run)
