import csv
import io
import zipfile

import gtfs_guru
import pytest

from project.transit import fleet
from project.transit.gtfs import files
from project.transit.models import FeedExport, Line, StoredFile
from project.transit.timetable.sample import install_sample
from tests.project.transit.conftest import availability
from tests.support.factories import ACTOR, error_of, make_api
from tests.support.feeds import FEED, FLEX, WINDOWS, exported, import_feed, stop_times, timetable_of

ONE_ROW = FLEX | {"stop_times": f"trip_id,stop_id,stop_sequence,{WINDOWS}\nout,area,1,18:00:00,22:00:00\n"}


def rows_of(api, name):
    return list(csv.DictReader(io.StringIO(zipfile.ZipFile(exported(api)).read(name).decode())))


def errors_in(api, folder):
    (folder / "export.zip").write_bytes(exported(api).getvalue())
    return gtfs_guru.validate(str(folder / "export.zip"), country_code="DE", date="2027-03-01").errors()


@pytest.mark.parametrize(
    "feed",
    [
        {"frequencies": "trip_id,start_time,end_time,headway_secs,exact_times\nout,06:00:00,08:00:00,1800,1\n"},
        {"agency": FEED["agency"].replace("agency_id,", "").replace("vb,", "")},
        {"calendar": None, "calendar_dates": "service_id,date,exception_type\nweek,20270306,1\n"},
        stop_times("10:00:00,,A,,", ",,B,,", ",,C,10:05:00,11:00:00", columns=WINDOWS),
        FLEX,
        ONE_ROW,
    ],
)
def test_the_export_is_valid_and_imports_to_the_same_timetable(city, api, tmp_path, feed):
    import_feed(city, **feed)
    before, export = timetable_of(api), exported(api)

    assert errors_in(api, tmp_path) == []
    import_feed(city, export)
    assert timetable_of(api) == before
    assert exported(api).getvalue() == export.getvalue()


def test_travel_within_a_group_is_exported_as_two_rows(city, api):
    import_feed(city, **ONE_ROW)

    assert [row["location_group_id"] for row in rows_of(api, "stop_times.txt")] == ["area", "area"]


def test_a_typed_timetable_exports_as_valid_gtfs(in_city, api, tmp_path):
    install_sample(actor=ACTOR)

    assert errors_in(api, tmp_path) == []


def test_the_export_carries_the_citys_booking_settings(in_city, other_city, api, timetable, tmp_path):
    fleet.change_line_settings(Line.objects.get(code="S"), bookable=True, notice_minutes=25, actor=ACTOR)

    assert errors_in(api, tmp_path) == []
    import_feed(other_city, exported(api))
    free = availability(make_api(other_city, "read:schedule"), trip="town", from_stop="D", to_stop="A")
    assert free["bookable_until"] == "2027-03-02T08:35:00+01:00"


def test_the_feed_is_built_once_per_change(clock, in_city, api, timetable):
    etag = api.get("feed/gtfs.zip")["ETag"]

    def poll():
        return api.request("GET", "feed/gtfs.zip", headers={"If-None-Match": etag})

    assert (poll().status_code, poll()["ETag"], FeedExport.objects.count()) == (304, etag, 1)

    fleet.change_line_settings(Line.objects.get(code="S"), bookable=True, actor=ACTOR)
    assert (poll().status_code, poll()["Content-Type"], FeedExport.objects.count()) == (200, "application/zip", 2)

    clock.shift(2 * 3600)
    files.delete_unused_files()
    files.delete_unused_files()
    assert (StoredFile.objects.count(), poll().status_code) == (1, 200)


def test_without_a_timetable_there_is_no_feed(api):
    assert error_of(api.get("feed/gtfs.zip")) == (404, "NOT_FOUND")
