"""Reading a feed into a new version of the timetable, which nobody sees until it is switched to."""

from collections import defaultdict
from collections.abc import Callable, Container
from typing import IO, Any, TypedDict

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from project.transit.gtfs import stop_times, tables, values
from project.transit.gtfs.archive import Archive
from project.transit.gtfs.network import import_network
from project.transit.gtfs.reading import Reading, Record
from project.transit.models import Line, Service, Stop, Timetable, Trip
from project.transit.timetable import versions
from project.transit.timetable.storage import Writer, batched, mark_on_demand_lines, update_statistics

REQUIRED_FILES = (tables.AGENCIES.file, tables.STOPS.file, tables.LINES.file, tables.TRIPS.file, stop_times.FILE)

Progress = Callable[[float], None]


class Report(TypedDict):
    stops: int
    lines: int
    trips: int
    stop_times: int
    warnings: list[str]
    ignored_columns: list[str]


def open_feed(source: IO[bytes], progress: Progress = lambda _share: None) -> Archive:
    """Make the checks that need no unpacking."""
    archive = Archive(source, progress)
    if missing := [name for name in REQUIRED_FILES if name not in archive]:
        raise ValidationError(
            _("This is not a complete GTFS feed. It lacks %(files)s.") % {"files": ", ".join(missing)}
        )
    return archive


def read_feed(source: IO[bytes], progress: Progress = lambda _share: None) -> tuple[Timetable, Report]:
    """Call outside a transaction. `progress` gets shares from 0 to 1: half for reading, half for writing trips."""
    archive = open_feed(source, lambda share: progress(share / 2))
    draft = versions.new_draft()
    try:
        reading = Reading(archive, Writer(draft))
        import_network(reading)
        trip_count, stop_time_count = _import_trips(reading, lambda share: progress((1 + share) / 2))
        update_statistics()
        mark_on_demand_lines(draft)
    except Exception:
        versions.discard(draft)
        raise
    for name in archive.empty_files():
        reading.warn(_("These files are empty"), name)
    warnings = reading.warnings()
    if unread := archive.unread_files():
        warnings.append(_("These files are not kept: %(files)s") % {"files": ", ".join(unread)})
    return draft, Report(
        stops=len(reading.writer.keys(Stop)),
        lines=len(reading.writer.keys(Line)),
        trips=trip_count,
        stop_times=stop_time_count,
        warnings=warnings,
        ignored_columns=archive.unread_columns(),
    )


def _import_trips(reading: Reading, progress: Progress) -> tuple[int, int]:
    trips = _read_trips(reading)
    frequencies = _read_frequencies(reading, trips)
    schedules = stop_times.StopTimes(reading, trips)
    trip_count = stop_time_count = done = 0
    for batch in batched(trips.values()):
        kept = []
        for trip in batch:
            schedule = schedules.take(trip["code"])
            if not trip["service"]:
                reading.warn(_("Trips whose calendar is missing never run and were left out"), trip["code"])
            else:
                if not schedule[0]:
                    reading.warn(_("Trips without stop times"), trip["code"])
                kept.append((trip, *schedule))
        patterns = reading.writer.pattern_keys(calls for _trip, calls, _times in kept)
        reading.writer.insert(
            Trip,
            [*tables.TRIPS.fields, "pattern", "times", "frequencies"],
            (
                [*trip.values(), patterns[calls], times, frequencies.get(trip["code"], [])]
                for trip, calls, times in kept
            ),
        )
        trip_count += len(kept)
        stop_time_count += sum(len(calls) for _trip, calls, _times in kept)
        done += len(batch)
        progress(done / len(trips))
    if not stop_time_count:
        causes = [_("The feed has no trip that can be kept."), *reading.warnings()]
        raise ValidationError(" ".join(causes))
    return trip_count, stop_time_count


def _read_trips(reading: Reading) -> dict[str, Record]:
    with reading.archive.open(tables.TRIPS.file) as rows:
        services = reading.writer.keys(Service)
        records = reading.records(
            tables.TRIPS,
            rows,
            line=reading.key_of(Line),
            service=lambda code: services.get(values.meant(code, services)),
        )
        trips = {trip["code"]: trip for trip in records}
    if "shape_id" in rows.header and "shapes.txt" not in reading.archive:
        with reading.archive.open(tables.TRIPS.file) as rows:
            for shape in sorted({row[rows.header.index("shape_id")].strip() for row in rows} - values.GAPS):
                reading.warn(_("shapes.txt is missing, but trips name shapes"), shape)
    return trips


def _read_frequencies(reading: Reading, trips: Container[str]) -> dict[str, list[Any]]:
    frequencies = defaultdict(set)
    with reading.archive.open("frequencies.txt") as rows:
        rows.require(*tables.FREQUENCY_COLUMNS[:-1])
        for trip, start, end, headway, exact in rows.distinct(tables.FREQUENCY_COLUMNS):
            trip = values.meant(trip.strip(), trips)
            period = (
                values.read("start_time", start, values.time),
                values.read("end_time", end, values.time),
                values.read("headway_secs", headway, values.whole(1, 1_000_000)),
                values.read("exact_times", values.given(exact) or "0", values.flag),
            )
            if trip not in trips:
                reading.warn(_("Frequencies of unknown trips were left out"), trip)
            elif period[1] <= period[0]:
                reading.warn(_("Frequencies that do not end after they start give no departure"), trip)
            frequencies[trip].add(period)
    return {trip: sorted(periods) for trip, periods in frequencies.items()}
