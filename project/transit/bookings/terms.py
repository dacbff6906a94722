"""On what terms a ride can be booked. The city's settings come first, then the timetable, then the defaults."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from project.transit.bookings.rides import Ride
from project.transit.bookings.rules import Rules, is_bookable, notice_of
from project.transit.models import BookingRule, Line, LineSettings, Trip, Vehicle
from project.transit.models.fleet import DEFAULT_SEATS
from project.transit.models.timetable import Accessibility
from project.transit.timetable.calendars import service_days_before
from project.transit.timetable.clock import moment
from project.transit.timetable.lookup import load_rules
from project.transit.timetable.rows import Columns, Row
from tenants.context import current_city_id
from tenants.db import sql

_SETTINGS, _VEHICLE = Columns(LineSettings, "settings"), Columns(Vehicle, "vehicle")
_SETTINGS_OF_LINES = sql.Statement(
    f"""
    SELECT {_SETTINGS}, {_VEHICLE}
    FROM ROWS(lines: code text) AS wanted CROSS JOIN transit_linesettings settings
    LEFT JOIN transit_vehicle vehicle ON vehicle.id = settings.vehicle_id
    WHERE settings.municipality_id = %(city)s AND settings.line_code = wanted.code
    """,
    prepared=True,
)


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
    codes = {line.code for line in lines}
    found = {}
    for row in map(iter, _SETTINGS_OF_LINES.fetch(Row, city=current_city_id(), lines=sql.rows([c] for c in codes))):
        settings = _SETTINGS.take(row)
        if settings.vehicle_id:
            settings.vehicle = _VEHICLE.take(row)
        found[settings.line_code] = settings
    return {code: found.get(code) or LineSettings(line_code=code) for code in codes}


def bookable(lines: QuerySet[Line]) -> QuerySet[Line]:
    """`is_bookable`, for the database to decide."""
    ticked, unticked = (LineSettings.objects.filter(bookable=value).values("line_code") for value in (True, False))
    return lines.filter(Q(on_demand=True) | Q(code__in=ticked)).exclude(code__in=unticked)


def seats(settings: LineSettings) -> int:
    if settings.seats is not None:
        return settings.seats
    return settings.vehicle.seats if settings.vehicle else DEFAULT_SEATS


def places_of(trip: Trip, settings: LineSettings) -> Places:
    # In GTFS, an accessible trip takes at least one wheelchair.
    accessible = trip.wheelchair_accessible == Accessibility.YES
    return Places(seats(settings), settings.vehicle.wheelchair_places if settings.vehicle else int(accessible))


def terms_of(ride: Ride) -> Terms:
    """The rule for the pickup and the rule for the drop-off must both be met."""
    line = ride.trip.line
    settings = settings_of([line])[line.code]
    if not is_bookable(line, settings):
        raise ValidationError({"trip": _("This trip’s line cannot be booked.")})
    named = (code for call in ride.calls for code in (call.pickup_rule, call.drop_off_rule))
    rules = Rules(load_rules(ride.timetable, named))
    calls = rules.stated(ride.calls, line, settings)
    codes = {calls[ride.boarding.position].pickup_rule, calls[ride.alighting.position].drop_off_rule}
    holding = [rules.by_code[code] for code in codes if code]
    opens_at = max(filter(None, (_opening(ride, rule) for rule in holding)), default=None)
    return Terms(places_of(ride.trip, settings), opens_at, min(ride.latest, *(_deadline(ride, r) for r in holding)))


def _deadline(ride: Ride, rule: BookingRule) -> datetime:
    if (minutes := notice_of(rule)) is not None:
        return ride.latest - timedelta(minutes=minutes)
    return _days_before(ride, rule, rule.last_day or 0, 24 * 3600 if rule.last_time is None else rule.last_time)


def _opening(ride: Ride, rule: BookingRule) -> datetime | None:
    if rule.start_day is not None:
        return _days_before(ride, rule, rule.start_day, rule.start_time or 0)
    return ride.earliest - timedelta(minutes=rule.max_minutes) if rule.max_minutes else None


def _days_before(ride: Ride, rule: BookingRule, days: int, seconds: int) -> datetime:
    """A rule may count only some days, such as working days. Where that calendar runs out, all days count."""
    counted = list(islice(service_days_before(rule.service, ride.date), days)) if rule.service else []
    day = (counted[-1] if counted else ride.date) - timedelta(days=days - len(counted))
    return moment(day, seconds, ride.timetable.zone)
