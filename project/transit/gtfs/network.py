"""Importing all that trips refer to, in the order in which it refers to each other."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from project.transit.gtfs import tables, values
from project.transit.gtfs.groups import import_groups
from project.transit.gtfs.reading import Reading, Record
from project.transit.models import Agency, BookingRule, Service, ServiceDate

_ONLY_AGENCY = "1"  # a feed with one agency need not give it an id
_ENTRANCE = 2  # higher location types need neither name nor position
_BOARDING_AREA = 4  # the highest that GTFS defines


def import_network(reading: Reading) -> None:
    with reading.archive.open(tables.FEED_INFO.file) as rows:
        reading.store(tables.FEED_INFO, reading.records(tables.FEED_INFO, rows))
    for step in (_agencies, _stops, import_groups, _lines, _services, _booking_rules):
        step(reading)


def _agencies(reading: Reading) -> None:
    with reading.archive.open(tables.AGENCIES.file) as rows:
        agencies = list(reading.records(tables.AGENCIES, rows))
        if not agencies:
            raise ValueError(_("The file names no agency."))
        if len(agencies) > 1 and not all(agency["code"] for agency in agencies):
            raise ValueError(_("With several agencies, each needs an agency_id."))
    timetable = reading.writer.timetable
    timetable.timezone = agencies[0]["timezone"]
    timetable.save(update_fields=["timezone"])
    for agency in agencies:
        if agency["timezone"] != timetable.timezone:
            reading.warn(_("A feed has one time zone, so the first agency’s also applies to"), agency["name"])
        agency.update(code=agency["code"] or _ONLY_AGENCY, timezone=timetable.timezone)
    reading.store(tables.AGENCIES, agencies)


def _stops(reading: Reading) -> None:
    with reading.archive.open(tables.STOPS.file) as rows:
        stops = list(reading.records(tables.STOPS, rows))
    for stop in stops:
        if stop["location_type"] > _BOARDING_AREA:  # some editors list a placeholder for each group or zone
            reading.warn(_("Rows of stops.txt with an unknown location_type were left out"), stop["code"])
    stops = [stop for stop in stops if stop["location_type"] <= _BOARDING_AREA]
    codes = {stop["code"] for stop in stops}
    for stop in stops:
        stop["parent_code"] = values.meant(stop["parent_code"], codes)
        if stop["parent_code"] and stop["parent_code"] not in codes:
            reading.warn(_("Stops whose parent station is missing were kept without it"), stop["code"])
            stop["parent_code"] = ""
        if stop["location_type"] <= _ENTRANCE and (not stop["name"] or None in (stop["latitude"], stop["longitude"])):
            reading.warn(_("Stops without a name or a position"), stop["code"])
    reading.store(tables.STOPS, stops)


def _lines(reading: Reading) -> None:
    agencies = list(reading.writer.keys(Agency).values())

    def with_agency(line: Record) -> Record:
        if line["agency"] is None and len(agencies) > 1:
            reading.warn(_("Lines without an agency were given the first"), line["code"])
        return line | {"agency": line["agency"] or min(agencies)}

    # With a single agency, there is no doubt which one a line means.
    agency = reading.key_of(Agency) if len(agencies) > 1 else lambda _code: None
    with reading.archive.open(tables.LINES.file) as rows:
        lines = map(with_agency, reading.records(tables.LINES, rows, agency=agency))
        reading.store(tables.LINES, lines, on_demand=False)


def _services(reading: Reading) -> None:
    if tables.SERVICES.file not in reading.archive and tables.SERVICE_DATES.file not in reading.archive:
        raise ValidationError(_("The feed has neither calendar.txt nor calendar_dates.txt."))
    with reading.archive.open(tables.SERVICES.file) as rows:
        services = {service["code"]: service for service in reading.records(tables.SERVICES, rows)}
    for service in services.values():
        if service["end_date"] < service["start_date"]:
            reading.warn(_("Calendars that end before they start"), service["code"])
    blank = {field: getattr(Service(), field) for field in tables.SERVICES.fields}
    weekly, in_vain = set(services), set()
    # Read twice, as the dates may be many and some of their services appear nowhere else.
    with reading.archive.open(tables.SERVICE_DATES.file) as rows:
        for exception in reading.records(tables.SERVICE_DATES, rows):
            if (code := values.meant(exception["service"], services) or exception["service"]) not in services:
                services[code] = blank | {"code": code}
            if exception["exception_type"] == ServiceDate.REMOVED and code not in weekly:
                in_vain.add(code)
    for code in sorted(in_vain):  # a misspelt id would leave the cancelled day on sale
        reading.warn(_("calendar_dates.txt cancels days of calendars that are not in calendar.txt"), code)
    reading.store(tables.SERVICES, list(services.values()))
    with reading.archive.open(tables.SERVICE_DATES.file) as rows:
        dates = reading.records(tables.SERVICE_DATES, rows, service=reading.key_of(Service))
        reading.store(tables.SERVICE_DATES, dates)


def _booking_rules(reading: Reading) -> None:
    with reading.archive.open(tables.BOOKING_RULES.file) as rows:
        rules = list(reading.records(tables.BOOKING_RULES, rows, service=reading.key_of(Service)))
    deadline = {BookingRule.SAME_DAY: "min_minutes", BookingRule.PRIOR_DAY: "last_day"}
    for rule in rules:
        if rule["booking_type"] in deadline and rule[deadline[rule["booking_type"]]] is None:
            reading.warn(_("Booking rules that name no notice get the usual 60 minutes"), rule["code"])
    reading.store(tables.BOOKING_RULES, rules)
