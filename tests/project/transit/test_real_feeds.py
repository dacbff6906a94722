"""Real feeds, judged by two independent tools."""

import io
from datetime import date

import partridge
import pytest

from project.transit.models import Trip
from project.transit.timetable.calendars import period, services_on
from project.transit.timetable.versions import current_timetable
from tests.support.feeds import exported, import_feed, real_feed, validator_errors

COUNTS = {
    "auburn-flex.zip": [30, 1, 1, 2],
    "rufbus-angermuende-flexdraft.zip": [378, 5, 8, 8],
    "buergerbus-malente.zip": [60, 2, 18, 566],
    "vpe-hka.zip": [490, 14, 454, 10_957],
    "cobblinc-flex.zip": [4, 3, 72, 288],
    "brockton-flex.zip": [939, 21, 1_557, 47_211],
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
    errors = validator_errors(export, tmp_path, "2025-01-13")
    assert not errors or errors <= validator_errors(io.BytesIO(path.read_bytes()), tmp_path, "2025-01-13")

    assert counts(import_feed(in_city, export)) == COUNTS[name]
    assert exported(api).getvalue() == export.getvalue()
