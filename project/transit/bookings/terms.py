"""On what terms a ride can be booked. The city's settings come first, then the timetable, then the defaults."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from project.transit.bookings.rides import Ride
from project.transit.models import BookingRule, Line, LineSettings
from project.transit.models.fleet import DEFAULT_SEATS
from project.transit.models.timetable import Accessibility
from project.transit.timetable.calendars import service_days_before
from project.transit.timetable.clock import moment

DEFAULT_NOTICE_MINUTES = 60


class Places(NamedTuple):
    seats: int
    wheelchairs: int

    def fit_into(self, free: "Places") -> bool:
        return self.seats <= free.seats and self.wheelchairs <= free.wheelchairs


class Terms(NamedTuple):
    places: Places
    opens_at: datetime | None
    closes_at: datetime


def settings_of(lines: Iterable[Line]) -> dict[str, LineSettings]:
    """By code. A line that the city has not touched gets blank ones."""
    settings = {line.code: LineSettings(line_code=line.code) for line in set(lines)}
    stored = LineSettings.objects.filter(line_code__in=settings).select_related("vehicle")
    return settings | {row.line_code: row for row in stored}


def is_bookable(line: Line, settings: LineSettings) -> bool:
    return line.on_demand if settings.bookable is None else settings.bookable


def bookable(lines: QuerySet[Line]) -> QuerySet[Line]:
    """`is_bookable`, for the database to decide."""
    ticked, unticked = (LineSettings.objects.filter(bookable=value).values("line_code") for value in (True, False))
    return lines.filter(Q(on_demand=True) | Q(code__in=ticked)).exclude(code__in=unticked)


def seats(settings: LineSettings) -> int:
    if settings.seats is not None:
        return settings.seats
    return settings.vehicle.seats if settings.vehicle else DEFAULT_SEATS


def terms_of(ride: Ride) -> Terms:
    line = ride.trip.line
    settings = settings_of([line])[line.code]
    if not is_bookable(line, settings):
        raise ValidationError({"trip": _("This trip’s line cannot be booked.")})
    # In GTFS, an accessible trip takes at least one wheelchair.
    accessible = ride.trip.wheelchair_accessible == Accessibility.YES
    places = Places(seats(settings), settings.vehicle.wheelchair_places if settings.vehicle else int(accessible))
    code = ride.boarding.call.pickup_rule or ride.alighting.call.drop_off_rule
    rule = BookingRule.objects.get(timetable=ride.timetable, code=code) if code else BookingRule()
    return Terms(places, _opening(ride, rule), min(_deadline(ride, rule, settings), ride.latest))


def _deadline(ride: Ride, rule: BookingRule, settings: LineSettings) -> datetime:
    minutes = settings.notice_minutes
    if minutes is None:
        if rule.booking_type == BookingRule.PRIOR_DAY and rule.last_day is not None:
            return _days_before(ride, rule, rule.last_day, 24 * 3600 if rule.last_time is None else rule.last_time)
        minutes = 0 if rule.booking_type == BookingRule.REAL_TIME else rule.min_minutes
    return ride.latest - timedelta(minutes=DEFAULT_NOTICE_MINUTES if minutes is None else minutes)


def _opening(ride: Ride, rule: BookingRule) -> datetime | None:
    if rule.start_day is not None:
        return _days_before(ride, rule, rule.start_day, rule.start_time or 0)
    return ride.earliest - timedelta(minutes=rule.max_minutes) if rule.max_minutes else None


def _days_before(ride: Ride, rule: BookingRule, days: int, seconds: int) -> datetime:
    """A rule may count only some days, such as working days. Where that calendar runs out, all days count."""
    counted = list(islice(service_days_before(rule.service, ride.date), days)) if rule.service else []
    day = (counted[-1] if counted else ride.date) - timedelta(days=days - len(counted))
    return moment(day, seconds, ride.timetable.zone)
