"""From a trip, a day and two stops to the ride that is meant, or to the reason why there is none."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from project.transit.models import GroupMember, Stop, Timetable, Trip
from project.transit.timetable.calendars import services_on
from project.transit.timetable.calls import NEVER, Call, load_calls, stops_at, with_times
from project.transit.timetable.clock import day_start, moment, short_span, short_time

ASSUMED_RIDE = timedelta(minutes=30)
"""How long a ride from one window to another holds its seats. No timetable says when it arrives."""

Pickup = datetime | int | None
"""A moment, or seconds of the service day."""


class Visit(NamedTuple):
    position: int
    call: Call
    start: int
    end: int


@dataclass(frozen=True)
class Ride:
    timetable: Timetable
    trip: Trip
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


def find_ride(
    timetable: Timetable | None, trip: str, date: date, from_stop: str, to_stop: str, pickup_time: Pickup = None
) -> Ride:
    found = Trip.objects.filter(timetable=timetable, code=trip).select_related("line").first()
    if not timetable or not found:
        raise ValidationError({"trip": _("The timetable has no such trip.")})
    if not services_on(timetable, date).filter(pk=found.service_id).exists():
        raise ValidationError({"date": _("The trip does not run on that day.")})
    calls = load_calls([found.pattern_id])[found.pattern_id]
    visits = [Visit(position, *visit) for position, visit in enumerate(with_times(calls, found.times))]
    origin, boardings = _visits_to(timetable, from_stop, visits, "from_stop")
    destination, alightings = _visits_to(timetable, to_stop, visits, "to_stop")
    legs = _legs(boardings, alightings, same_stop=origin == destination)

    if isinstance(pickup_time, datetime):
        pickup_time = int((pickup_time - day_start(date, timetable.zone)).total_seconds())
    for boarding, alighting in legs:
        if departure := _departure(found, boarding, alighting, pickup_time):
            run, *span = departure
            earliest, latest = (moment(date, seconds, timetable.zone) for seconds in span)
            return Ride(timetable, found, date, origin, destination, boarding, alighting, run, earliest, latest)
    offers = "; ".join(dict.fromkeys(offer for leg in legs for offer in _offers(found, *leg)))
    raise ValidationError({"pickup_time": _("Choose a time at which the trip leaves this stop: %s.") % offers})


def _visits_to(timetable: Timetable, code: str, visits: list[Visit], field: str) -> tuple[Stop, list[Visit]]:
    stops = {stop.code: stop for stop in stops_at(timetable, code)}
    groups = set()
    if any(visit.call.group for visit in visits):
        groups = set(GroupMember.objects.filter(stop__in=stops.values()).values_list("group__code", flat=True))
    found = [visit for visit in visits if visit.call.stop in stops or visit.call.group in groups]
    if not found:
        raise ValidationError({field: _("The trip does not serve this stop.")})
    return stops[code], found


def _legs(boardings: list[Visit], alightings: list[Visit], *, same_stop: bool) -> list[tuple[Visit, Visit]]:
    """The ways from one stop to the other: by arrival and, on a loop, the shortest first."""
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
        if (boarding.position < alighting.position or (boarding == alighting and boarding.call.group))
        and not (same_stop and boarding.call.is_window)
        and _earliest_departure(boarding) <= _latest_arrival(alighting)
    ]
    if not legs:
        raise ValidationError({"to_stop": _("The stops are in the wrong order: this one must come after the first.")})
    return legs


def _earliest_departure(visit: Visit) -> int:
    return visit.start if visit.call.is_window else visit.end


def _latest_arrival(visit: Visit) -> int:
    return visit.end if visit.call.is_window else visit.start


def _departure(trip: Trip, boarding: Visit, alighting: Visit, pickup: int | None) -> tuple[int, int, int] | None:
    """The run, and the earliest and latest departure. None if the leg does not leave at that time."""
    if boarding.call.is_window:
        opens, closes = boarding.start, min(boarding.end, _latest_arrival(alighting))
        if pickup is None:
            return 0, opens, closes
        return (0, pickup, pickup) if opens <= pickup <= closes else None
    if not trip.frequencies:
        # People and timetables name the minute, where a feed may have seconds.
        return (0, boarding.end, boarding.end) if pickup is None or pickup // 60 == boarding.end // 60 else None
    if pickup is not None:
        for departures in _repetitions(trip, boarding):
            for seconds in (pickup, *range(pickup - pickup % 60, pickup - pickup % 60 + 60)):
                if seconds in departures:
                    return seconds - boarding.end, seconds, seconds
    return None


def _repetitions(trip: Trip, boarding: Visit) -> list[range]:
    """Per period of a repeating trip, its departures from that stop."""
    offset = boarding.end - trip.times[1]
    return [range(start + offset, end + offset, headway) for start, end, headway, _exact in trip.frequencies]


def _offers(trip: Trip, boarding: Visit, alighting: Visit) -> Iterator[str]:
    if departure := _departure(trip, boarding, alighting, None):
        yield short_span(*departure[1:])
        return
    for departures in filter(None, _repetitions(trip, boarding)):
        times = {"first": short_time(departures[0]), "last": short_time(departures[-1])}
        yield _("every %(minutes)g minutes from %(first)s to %(last)s") % {"minutes": departures.step / 60, **times}
