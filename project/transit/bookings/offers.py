"""The rides between two places on a calendar day, as the desk offers them. Clock times are the city's."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from itertools import product
from math import cos, dist, radians

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.functional import cached_property

from project.transit.bookings.rides import Connection, Leg, Ride, connection_on
from project.transit.bookings.seats import free_places, most_free_places
from project.transit.bookings.terms import Places, Terms, terms_of
from project.transit.models import Stop, Timetable, Trip
from project.transit.timetable.calendars import services_on
from project.transit.timetable.calls import Call, load_calls, patterns_at
from project.transit.timetable.lookup import RideEnd, load_ride_ends

_DAY = timedelta(days=1)
_SERVICE_DAYS = range(-2, 2)
"""Those that can reach into a calendar day: by times past 24:00, or by a timetable in another time zone."""
_SAME_PLACE_DEGREES = 0.004  # about 450 metres


@dataclass(frozen=True)
class Period:
    """The first and the last of rides that follow at an interval. A single ride is both."""

    first: Ride
    last: Ride
    minutes: float


@dataclass(frozen=True)
class Offer:
    """One ride, or a choice of times in a window or among the runs of a repeating trip."""

    connection: Connection
    day: date
    periods: Sequence[Period]

    @property
    def ride(self) -> Ride:
        return self.periods[0].first

    @property
    def last(self) -> Ride:
        return max((period.last for period in self.periods), key=lambda ride: ride.latest)

    @property
    def repeats(self) -> bool:
        return self.ride.run != self.last.run

    @property
    def is_fixed(self) -> bool:
        return self.ride.earliest == self.last.latest

    @property
    def span(self) -> tuple[int, int]:
        """The first and the last departure, in Unix time."""
        return int(self.ride.earliest.timestamp()), int(self.last.latest.timestamp())

    @cached_property
    def terms(self) -> Terms:
        first = terms_of(self.ride)
        return first._replace(closes_at=terms_of(self.last).closes_at) if self.repeats else first

    @cached_property
    def free(self) -> Places | None:
        """In a window, at the best time. None for a repeating trip, whose runs each have their own places."""
        count = free_places if self.is_fixed else most_free_places
        return None if self.repeats else count(self.ride, self.terms.places, livemode=True)

    @property
    def is_full(self) -> bool:
        return self.free == (0, 0)

    @property
    def is_closed(self) -> bool:
        return self.terms.closes_at < timezone.now()

    @property
    def opens_later(self) -> bool:
        return bool(self.terms.opens_at and timezone.now() < self.terms.opens_at)

    def ride_at(self, seconds: int) -> Ride | None:
        """The ride at that time on the clock, on the offer's day or else in the night that follows."""
        first, last = self.ride.earliest.replace(second=0), self.last.latest
        for later, fold in product((0, 1), (0, 1)):
            clock = datetime.combine(self.day, time()) + timedelta(days=later, seconds=seconds)
            at = timezone.make_aware(clock.replace(fold=fold)).astimezone(UTC)
            if first <= at <= last and timezone.make_naive(at) == clock:  # the clocks skip an hour in spring
                with suppress(ValidationError):
                    return self.connection.ride(at)
        return None


def offers_of(connection: Connection, day: date) -> list[Offer]:
    """One for each time that the trip passes. What began on an earlier day is cut off at midnight."""
    since = _midnight(day)
    widest: dict[tuple[datetime, bool], tuple[datetime, Leg]] = {}
    for leg in connection.legs:
        ride = connection.whole_ride(leg, run=0)
        start = ride.earliest, ride.earliest == ride.latest
        if start not in widest or ride.latest > widest[start][0]:
            widest[start] = ride.latest, leg
    offers = []
    for latest, leg in widest.values():
        first_run = (since - latest).total_seconds()
        remaining = [period[bisect_left(period, first_run) :] for period in connection.runs]
        periods = [_period(connection, leg, runs, since) for runs in filter(None, remaining)]
        periods = periods or [_period(connection, leg, runs, since) for runs in connection.runs]
        offers.append(Offer(connection, day, sorted(periods, key=lambda period: period.first.earliest)))
    return offers


def _period(connection: Connection, leg: Leg, runs: range, since: datetime) -> Period:
    first, last = (connection.whole_ride(leg, run) for run in (runs[0], runs[-1]))
    if first.earliest < since < first.latest:
        first = replace(first, earliest=since)
    return Period(first, last if len(runs) > 1 else first, runs.step / 60)


def find_offers(
    timetable: Timetable, trips: QuerySet[Trip], day: date, origins: Sequence[Stop], destinations: Sequence[Stop]
) -> list[Offer]:
    """From any of the origins to any of the destinations, in the order of departure."""
    ends = load_ride_ends(timetable, (stop.code for stop in (*origins, *destinations)))
    for stops in (origins, destinations):
        trips = trips.filter(pattern__in=patterns_at(stops))
    found = list(trips.select_related("line"))
    calls = load_calls(trip.pattern_id for trip in found)
    served = {
        pattern: list(product(_places_served(own, origins, ends), _places_served(own, destinations, ends)))
        for pattern, own in calls.items()
    }
    offers: list[Offer] = []
    for service_day in (day + n * _DAY for n in _SERVICE_DAYS):
        running = set(services_on(timetable, service_day).values_list("pk", flat=True))
        for trip in (trip for trip in found if trip.service_id in running):
            own = _offers_on(timetable, trip, calls[trip.pattern_id], service_day, day, served[trip.pattern_id])
            offers += _without_neighbours(offer for offer in own if _is_on_its_day(offer))
    return sorted(offers, key=lambda offer: (offer.span, offer.ride.trip.code))


def _places_served(calls: Sequence[Call], stops: Sequence[Stop], ends: dict[str, RideEnd]) -> list[RideEnd]:
    candidates = (ends[stop.code] for stop in stops if stop.code in ends)
    return [end for end in candidates if any(map(end.is_served_by, calls))]


def _offers_on(
    timetable: Timetable,
    trip: Trip,
    calls: Sequence[Call],
    service_day: date,
    day: date,
    pairs: Sequence[tuple[RideEnd, RideEnd]],
) -> Iterator[Offer]:
    for origin, destination in pairs:
        if not _is_same_place(origin.stop, destination.stop):
            with suppress(ValidationError):  # which says, for one, that the trip goes the other way
                yield from offers_of(connection_on(timetable, trip, calls, service_day, origin, destination), day)


def _is_on_its_day(offer: Offer) -> bool:
    """A window that closes at midnight does not count for the day that begins then."""
    start, last = _midnight(offer.day), offer.last
    reaches = start < last.latest or start == last.earliest
    return reaches and offer.ride.earliest < _midnight(offer.day + _DAY)


def _without_neighbours(offers: Iterator[Offer]) -> list[Offer]:
    """An area may hold every platform of a station. The same ride is offered from only one of them."""
    kept: list[Offer] = []
    for offer in offers:
        if not any(
            offer.span == other.span
            and _is_same_place(offer.ride.origin, other.ride.origin)
            and _is_same_place(offer.ride.destination, other.ride.destination)
            for other in kept
        ):
            kept.append(offer)
    return kept


def _is_same_place(one: Stop, other: Stop) -> bool:
    """Many feeds name no station for their platforms, and two villages may each have a stop "Kirche"."""
    if one.name != other.name:
        return False
    if one.latitude is None or one.longitude is None or other.latitude is None or other.longitude is None:
        return one == other
    width = cos(radians(one.latitude))
    return dist((one.latitude, one.longitude * width), (other.latitude, other.longitude * width)) < _SAME_PLACE_DEGREES


def _midnight(day: date) -> datetime:
    return timezone.make_aware(datetime.combine(day, time())).astimezone(UTC)
