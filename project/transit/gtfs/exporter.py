"""Writing a timetable as GTFS, with GTFS-Flex as adopted. The same timetable gives the same bytes."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import IO, Any

from django.db.models import QuerySet

from project.transit.bookings.rules import Rules
from project.transit.gtfs import geojson, tables, values
from project.transit.gtfs.tables import Table
from project.transit.models import BookingRule, Line, LineSettings, StopGroup, Timetable, Trip
from project.transit.timetable.calls import Call, is_single_area, load_calls
from project.transit.timetable.clock import format_time
from project.transit.timetable.storage import in_pages
from project.transit.timetable.zones import IS_ZONE

Row = Sequence[Any]

_COMPRESSION = 4  # a third of the default's time, for a file that is 4 % larger
_TEMPLATE_CHARACTERS = 20_000_000


def write_feed(
    timetable: Timetable, settings: Mapping[str, LineSettings], target: IO[bytes], progress: Callable[[], None]
) -> None:
    """The booking rules are those that the API enforces under these settings, which are by line."""
    trips = Trip.objects.filter(timetable=timetable)
    rules = Rules(BookingRule.objects.filter(timetable=timetable).select_related("service").order_by("pk"))
    zones = StopGroup.objects.filter(IS_ZONE, timetable=timetable).order_by("pk")
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=_COMPRESSION) as archive:
        with _text_file(archive, "stop_times.txt") as text:
            text.write(_as_csv([(*tables.STOP_TIME_COLUMNS, *tables.CALL_COLUMNS)]))
            for page in _stop_times(timetable, settings, rules, set(zones.values_list("code", flat=True))):
                text.write(page)
                progress()
        _write(archive, "frequencies.txt", tables.FREQUENCY_COLUMNS, _frequencies(trips))
        for table in tables.ALL:
            rows = _rule_rows(rules.by_code.values()) if table is tables.BOOKING_RULES else _rows(table, timetable)
            _write(archive, table.file, [column.name for column in table.columns], _written(table, rows))
            progress()
        if outlines := list(zones.values_list("code", "name", "description", "geometry")):
            with _text_file(archive, geojson.FILE) as text:
                text.write(geojson.collection(outlines))


def _text_file(archive: zipfile.ZipFile, name: str) -> IO[str]:
    return io.TextIOWrapper(archive.open(name, "w"), "utf-8", newline="")  # dated 1980, whenever it is built


def _as_csv(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _write(archive: zipfile.ZipFile, name: str, header: Row, rows: Iterator[Row]) -> None:
    """A file without rows is left out."""
    if (first := next(rows, None)) is None:
        return
    with _text_file(archive, name) as text:
        csv.writer(text).writerows(chain([header, first], rows))


def _rows(table: Table, timetable: Timetable) -> Iterable[Row]:
    rows: QuerySet[Any] = table.model.objects.filter(timetable=timetable)
    if table is tables.SERVICES:
        rows = rows.exclude(start_date=None)  # those are defined by their dates alone
    elif table is tables.GROUPS:
        rows = rows.filter(geometry="")
    elif table is tables.GROUP_MEMBERS:
        rows = rows.filter(group__geometry="")
    return chain.from_iterable(in_pages(rows, *table.model.by_code(table.fields)))


def _rule_rows(rules: Iterable[BookingRule]) -> Iterator[Row]:
    for rule in rules:
        service = rule.service and rule.service.code
        yield [service if field == "service" else getattr(rule, field) for field in tables.BOOKING_RULES.fields]


def _written(table: Table, rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        yield [None if value is None else c.write(value) for c, value in zip(table.columns, row, strict=True)]


def _stop_times(
    timetable: Timetable, settings: Mapping[str, LineSettings], rules: Rules, zones: set[str]
) -> Iterator[str]:
    """A page at a time. Trips of one line and pattern differ only in id and times, so they share a template."""
    lines = Line.objects.filter(timetable=timetable).in_bulk()
    templates: dict[tuple[int, int], str] = {}
    for page in in_pages(Trip.objects.filter(timetable=timetable), "code", "line", "pattern", "times"):
        if sum(map(len, templates.values())) > _TEMPLATE_CHARACTERS:
            templates.clear()
        new = dict.fromkeys(
            (line, pattern) for _code, line, pattern, _times in page if (line, pattern) not in templates
        )
        patterns = load_calls(pattern for _line, pattern in new)
        for key, pattern in new:
            line = lines[key]
            calls = rules.stated(patterns[pattern], line, settings.get(line.code) or LineSettings())
            templates[key, pattern] = _template(calls, zones)
        yield "".join(
            templates[line, pattern].format(*map(format_time, times), trip=_as_csv([[code]]).removesuffix("\r\n"))
            for code, line, pattern, times in page
        )


def _template(calls: Sequence[Call], zones: set[str]) -> str:
    rows = [_stop_time(call, position, zones) for position, call in enumerate(calls)]
    if is_single_area(calls):
        # GTFS wants two rows for travel within a group. The mark lets our import fold them again.
        rows.append(_stop_time(calls[0]._replace(sequence=calls[0].sequence + 1), 0, zones, repeats=1))
    return _as_csv(rows)


def _stop_time(call: Call, position: int, zones: set[str], repeats: int | None = None) -> Row:
    times, none = (f"{{{2 * position}}}", f"{{{2 * position + 1}}}"), (None, None)
    area = _literal(call.group)
    return (
        "{trip}",
        call.sequence,
        *(none if call.is_window else times),
        _literal(call.stop),
        *((None, area) if call.group in zones else (area, None)),
        *(times if call.is_window else none),
        int(call.is_exact),
        call.pickup_type,
        call.drop_off_type,
        _literal(call.pickup_rule),
        _literal(call.drop_off_rule),
        _literal(values.written(call.headsign)),
        repeats,
    )


def _literal(text: str | None) -> str | None:
    """The feed's own text, in which `str.format` must not find a placeholder."""
    return text and text.replace("{", "{{").replace("}", "}}")


def _frequencies(trips: QuerySet[Trip]) -> Iterator[Row]:
    for code, periods in chain.from_iterable(in_pages(trips.exclude(frequencies=[]), "code", "frequencies")):
        for start, end, headway, exact in periods:
            yield code, format_time(start), format_time(end), headway, int(exact)
