"""The GTFS files that map to a model row by row. Keeping one more column takes a model field and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from project.transit import models
from project.transit.gtfs import values
from project.transit.models.timetable import WEEKDAYS
from project.transit.timetable.clock import format_time


@dataclass(frozen=True)
class Column:
    name: str
    field: str
    parse: Callable[[str], Any] = values.text
    write: Callable[[Any], Any] = values.written
    required: bool = False
    cosmetic: bool = False
    """An unusable value is left out with a warning, where otherwise it refuses the feed."""


@dataclass(frozen=True)
class Table:
    file: str
    model: type[models.Part]
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ("code",)

    @property
    def fields(self) -> list[str]:
        return [column.field for column in self.columns]


def _id(name: str, field: str = "code") -> Column:
    return Column(name, field, values.code, required=True)


def _choice(name: str, field: str, highest: int) -> Column:
    return Column(name, field, values.whole(0, highest), cosmetic=True)


_minutes = values.whole(0, 3650 * 24 * 60)
_days = values.whole(0, 3650)

FEED_INFO = Table(
    "feed_info.txt",
    models.Publisher,
    (
        Column("feed_publisher_name", "name"),
        Column("feed_publisher_url", "url"),
        Column("feed_lang", "language"),
        Column("feed_version", "version"),
        Column("feed_contact_email", "contact_email"),
        Column("feed_contact_url", "contact_url"),
    ),
    key=("name", "url", "language", "version", "contact_email", "contact_url"),
)
AGENCIES = Table(
    "agency.txt",
    models.Agency,
    (
        Column("agency_id", "code", values.code),
        Column("agency_name", "name", required=True),
        Column("agency_url", "url"),
        Column("agency_timezone", "timezone", values.time_zone, required=True),
        Column("agency_lang", "language"),
        Column("agency_phone", "phone"),
        Column("agency_email", "email"),
        Column("agency_fare_url", "fare_url"),
    ),
)
STOPS = Table(
    "stops.txt",
    models.Stop,
    (
        _id("stop_id"),
        Column("stop_name", "name"),
        Column("stop_code", "public_code", values.label),
        Column("stop_desc", "description"),
        Column("stop_lat", "latitude", values.degrees(90)),
        Column("stop_lon", "longitude", values.degrees(180)),
        Column("location_type", "location_type", values.natural),
        Column("parent_station", "parent_code", values.code),
        Column("platform_code", "platform", values.label),
        _choice("wheelchair_boarding", "wheelchair_boarding", 2),
        Column("stop_url", "url"),
    ),
)
GROUPS = Table(
    "location_groups.txt", models.StopGroup, (_id("location_group_id"), Column("location_group_name", "name"))
)
GROUP_MEMBERS = Table(
    "location_group_stops.txt",
    models.GroupMember,
    (_id("location_group_id", "group"), _id("stop_id", "stop")),
    key=("group", "stop"),
)
LINES = Table(
    "routes.txt",
    models.Line,
    (
        _id("route_id"),
        Column("agency_id", "agency", values.code),
        Column("route_short_name", "short_name", values.label),
        Column("route_long_name", "long_name"),
        Column("route_desc", "description"),
        Column("route_type", "route_type", values.whole(0, 9999), required=True),
        Column("route_url", "url"),
        Column("route_color", "color", values.color, cosmetic=True),
        Column("route_text_color", "text_color", values.color, cosmetic=True),
        Column("route_sort_order", "sort_order", values.natural, cosmetic=True),
    ),
)
SERVICES = Table(
    "calendar.txt",
    models.Service,
    (
        _id("service_id"),
        *(Column(day, day, values.flag, required=True) for day in WEEKDAYS),
        Column("start_date", "start_date", values.day, required=True),
        Column("end_date", "end_date", values.day, required=True),
        Column("service_name", "name"),  # a common extension
    ),
)
SERVICE_DATES = Table(
    "calendar_dates.txt",
    models.ServiceDate,
    (
        _id("service_id", "service"),
        Column("date", "date", values.day, required=True),
        Column("exception_type", "exception_type", values.whole(1, 2), required=True),
    ),
    key=("service", "date"),
)
BOOKING_RULES = Table(
    "booking_rules.txt",
    models.BookingRule,
    (
        _id("booking_rule_id"),
        Column("booking_type", "booking_type", values.whole(0, 2), required=True),
        Column("prior_notice_duration_min", "min_minutes", _minutes),
        Column("prior_notice_duration_max", "max_minutes", _minutes),
        Column("prior_notice_last_day", "last_day", _days),
        Column("prior_notice_last_time", "last_time", values.time, format_time),
        Column("prior_notice_start_day", "start_day", _days),
        Column("prior_notice_start_time", "start_time", values.time, format_time),
        Column("prior_notice_service_id", "service", values.code, cosmetic=True),
        Column("message", "message"),
        Column("pickup_message", "pickup_message"),
        Column("drop_off_message", "drop_off_message"),
        Column("phone_number", "phone"),
        Column("info_url", "info_url"),
        Column("booking_url", "booking_url"),
    ),
)
TRIPS = Table(
    "trips.txt",
    models.Trip,
    (
        _id("trip_id"),
        _id("route_id", "line"),
        _id("service_id", "service"),
        Column("trip_headsign", "headsign"),
        Column("trip_short_name", "short_name", values.label),
        _choice("direction_id", "direction", 1),
        Column("block_id", "block", values.label),
        _choice("wheelchair_accessible", "wheelchair_accessible", 2),
        _choice("bikes_allowed", "bikes_allowed", 2),
    ),
)

ALL = (FEED_INFO, AGENCIES, STOPS, GROUPS, GROUP_MEMBERS, LINES, SERVICES, SERVICE_DATES, BOOKING_RULES, TRIPS)

STOP_TIME_COLUMNS = ("trip_id", "stop_sequence", "arrival_time", "departure_time")
CALL_COLUMNS = (
    "stop_id",
    "location_group_id",
    "location_id",
    "start_pickup_drop_off_window",
    "end_pickup_drop_off_window",
    "timepoint",
    "pickup_type",
    "drop_off_type",
    "pickup_booking_rule_id",
    "drop_off_booking_rule_id",
    "stop_headsign",
    "repeats_previous",  # our extension: see exporter._template
)
FREQUENCY_COLUMNS = ("trip_id", "start_time", "end_time", "headway_secs", "exact_times")
