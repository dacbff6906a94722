"""Real feeds, judged by two independent tools."""

from datetime import date

import gtfs_guru
import partridge
import pytest

from project.transit.models import Trip
from project.transit.timetable.calendars import period, services_on
from project.transit.timetable.comparison import compare
from project.transit.timetable.versions import current_timetable
from tests.support.feeds import exported, import_feed, real_feed

COUNTS = {
    "auburn-flex.zip": [30, 1, 1, 2],
    "rufbus-angermuende-flexdraft.zip": [378, 5, 8, 8],
    "buergerbus-malente.zip": [60, 2, 18, 566],
    "vpe-hka.zip": [490, 14, 454, 10_957],
    "rnv.zip": [2_070, 122, 12_176, 245_430],
}


def counts(report):
    return [report[name] for name in ("stops", "lines", "trips", "stop_times")]


@pytest.mark.parametrize("name", COUNTS)
def test_a_real_feed_imports_and_its_export_is_valid_and_imports_to_the_same(in_city, api, tmp_path, name):
    path = real_feed(name)
    with path.open("rb") as source:
        assert counts(import_feed(in_city, source)) == COUNTS[name]
    first = current_timetable()

    days = map(date.fromordinal, range(period(first)[0].toordinal() - 1, period(first)[1].toordinal() + 2))
    per_day = {day: Trip.objects.filter(service__in=services_on(first, day)).count() for day in days}
    expected = partridge.read_trip_counts_by_date(str(path))
    assert {day: n for day, n in per_day.items() if n} == {day: n for day, n in expected.items() if n}

    export = exported(api)
    (tmp_path / "export.zip").write_bytes(export.getvalue())
    verdict = gtfs_guru.validate(str(tmp_path / "export.zip"), country_code="DE", date="2025-01-13")
    assert verdict.error_count == 0, verdict.errors()

    assert counts(import_feed(in_city, export)) == COUNTS[name]
    for part in compare(first, current_timetable()).values():
        assert [part[kind]["count"] for kind in ("added", "changed", "removed")] == [0, 0, 0]
