"""Writing a timetable as GTFS, with GTFS-Flex as adopted. The same timetable gives the same bytes."""

import csv
import io
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import chain
from typing import IO, Any

from django.db.models import QuerySet

from project.transit.bookings.rules import DEFAULT_NOTICE_MINUTES
from project.transit.gtfs import tables, values
from project.transit.gtfs.tables import Table
from project.transit.models import BookingRule, LineSettings, Timetable, Trip
from project.transit.timetable.calls import NEVER, PHONE_AHEAD, Call, load_calls, with_times
from project.transit.timetable.clock import format_time
from project.transit.timetable.storage import in_pages

Row = Sequence[Any]


def write_feed(timetable: Timetable, target: IO[bytes]) -> None:
    trips = Trip.objects.filter(timetable=timetable)
    terms = _CityTerms(timetable)
    with zipfile.ZipFile(target, "w") as archive:
        columns = (*tables.STOP_TIME_COLUMNS, *tables.CALL_COLUMNS)
        _write(archive, "stop_times.txt", columns, _stop_times(trips, terms))
        _write(archive, "frequencies.txt", tables.FREQUENCY_COLUMNS, _frequencies(trips))
        for table in tables.ALL:
            rows = _rule_rows(terms.rules.values()) if table is tables.BOOKING_RULES else _rows(table, timetable)
            _write(archive, table.file, [column.name for column in table.columns], _written(table, rows))


def _write(archive: zipfile.ZipFile, name: str, header: Row, rows: Iterator[Row]) -> None:
    """A file without rows is left out."""
    if (first := next(rows, None)) is None:
        return
    entry = zipfile.ZipInfo(name)  # dated 1980, whenever it is built
    entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    with io.TextIOWrapper(archive.open(entry, "w"), "utf-8", newline="") as text:
        csv.writer(text).writerows(chain([header, first], rows))


def _rows(table: Table, timetable: Timetable) -> Iterable[Row]:
    rows: QuerySet[Any] = table.model.objects.filter(timetable=timetable)
    if table is tables.SERVICES:
        rows = rows.exclude(start_date=None)  # those are defined by their dates alone
    return chain.from_iterable(in_pages(rows, *table.model.by_code(table.fields)))


def _rule_rows(rules: Iterable[BookingRule]) -> Iterator[Row]:
    for rule in rules:
        service = rule.service and rule.service.code
        yield [service if field == "service" else getattr(rule, field) for field in tables.BOOKING_RULES.fields]


def _written(table: Table, rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        yield [None if value is None else c.write(value) for c, value in zip(table.columns, row, strict=True)]


def _stop_times(trips: QuerySet[Trip], terms: "_CityTerms") -> Iterator[Row]:
    for page in in_pages(trips, "code", "line__code", "pattern", "times"):
        patterns = load_calls(pattern for _code, _line, pattern, _times in page)
        for code, line, pattern, times in page:
            calls = terms.applied(line, patterns[pattern])
            for call, start, end in with_times(calls, times):
                yield _stop_time(code, call, start, end)
            if len(calls) == 1 and calls[0].group:
                # GTFS wants two rows for travel within a group. The mark lets our import fold them again.
                yield _stop_time(code, calls[0]._replace(sequence=calls[0].sequence + 1), times[0], times[1], repeats=1)


def _stop_time(trip: str, call: Call, start: int, end: int, repeats: int | None = None) -> Row:
    times, none = (format_time(start), format_time(end)), (None, None)
    return (
        trip,
        call.sequence,
        *(none if call.is_window else times),
        call.stop,
        call.group,
        *(times if call.is_window else none),
        int(call.is_exact),
        call.pickup_type,
        call.drop_off_type,
        call.pickup_rule,
        call.drop_off_rule,
        call.headsign and values.written(call.headsign),
        repeats,
    )


def _frequencies(trips: QuerySet[Trip]) -> Iterator[Row]:
    for code, periods in chain.from_iterable(in_pages(trips.exclude(frequencies=[]), "code", "frequencies")):
        for start, end, headway, exact in periods:
            yield code, format_time(start), format_time(end), headway, int(exact)


class _CityTerms:
    """Says in GTFS what the city has set, so that a journey planner tells passengers the truth."""

    def __init__(self, timetable: Timetable) -> None:
        rules = BookingRule.objects.filter(timetable=timetable).select_related("service").order_by("pk")
        self.rules = {rule.code: rule for rule in rules}
        self._settings = {settings.line_code: settings for settings in LineSettings.objects.all()}

    def applied(self, line: str, calls: list[Call]) -> list[Call]:
        settings = self._settings.get(line)
        if not settings or settings.bookable is False:
            return calls
        return [call if call.pickup_type == NEVER else self._pickup(call, settings) for call in calls]

    def _pickup(self, call: Call, settings: LineSettings) -> Call:
        minutes = settings.notice_minutes
        if settings.bookable:
            call = call._replace(pickup_type=PHONE_AHEAD)
            if minutes is None and not call.pickup_rule:
                minutes = DEFAULT_NOTICE_MINUTES
        if minutes is None or call.pickup_type != PHONE_AHEAD:
            return call
        return call._replace(pickup_rule=self._rule_with_notice(call.pickup_rule, minutes))

    def _rule_with_notice(self, original: str | None, minutes: int) -> str:
        """The code of a rule with that notice, which keeps the original's messages and contacts."""
        suffix = f"-{minutes}min"
        code = (original or "notice").removesuffix(suffix) + suffix
        if code not in self.rules:
            rule = self.rules[code] = copy(self.rules[original]) if original else BookingRule()
            rule.code, rule.booking_type, rule.min_minutes = code, BookingRule.SAME_DAY, minutes
            rule.max_minutes = rule.last_day = rule.last_time = rule.start_day = rule.start_time = rule.service = None
        return code
