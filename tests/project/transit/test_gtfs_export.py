import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils.timezone import now

from project.transit import fleet
from project.transit.api import feed
from project.transit.gtfs import exports, files, uploads
from project.transit.models import FeedExport, FeedUpload, Line, StoredFile
from project.transit.timetable.sample import install_sample
from tests.project.transit.conftest import availability
from tests.support.factories import ACTOR, error_of, make_api
from tests.support.feeds import (
    FEED,
    FLEX,
    WINDOWS,
    exported,
    feed_files,
    import_feed,
    rows_of,
    stop_times,
    timetable_of,
    validator_errors,
    zipped,
)
from tests.support.processes import wait_for

ONE_ROW = FLEX | {"stop_times": f"trip_id,stop_id,stop_sequence,{WINDOWS}\nout,area,1,18:00:00,22:00:00\n"}


@pytest.mark.parametrize(
    "feed",
    [
        {"frequencies": "trip_id,start_time,end_time,headway_secs,exact_times\nout,06:00:00,08:00:00,1800,1\n"},
        {"agency": FEED["agency"].replace("agency_id,", "").replace("vb,", "")},
        {"calendar": None, "calendar_dates": "service_id,date,exception_type\nweek,20270306,1\n"},
        stop_times("10:00:00,,A,,", ",,B,,", ",,C,10:05:00,11:00:00", columns=WINDOWS),
        {"stops": FEED["stops"].replace("A,", '"{0}, ""A""",')} | stop_times('10:00,,"{0}, ""A"""', "10:10,,B"),
        FLEX,
        ONE_ROW,
    ],
)
def test_the_export_is_valid_and_imports_to_the_same_timetable(city, api, tmp_path, feed):
    import_feed(city, **feed)
    before, export = timetable_of(api), exported(api)

    assert validator_errors(exported(api), tmp_path) == set()
    import_feed(city, export)
    assert timetable_of(api) == before
    assert exported(api).getvalue() == export.getvalue()


def test_travel_within_a_group_is_exported_as_two_rows(city, api):
    import_feed(city, **ONE_ROW)

    assert [row["location_group_id"] for row in rows_of(api, "stop_times.txt")] == ["area", "area"]


def test_a_typed_timetable_exports_as_valid_gtfs(in_city, api, tmp_path):
    install_sample(actor=ACTOR)

    assert validator_errors(exported(api), tmp_path) == set()


def test_the_export_carries_the_citys_booking_settings(in_city, other_city, api, timetable, tmp_path):
    fleet.change_line_settings(Line.objects.get(code="S"), bookable=True, notice_minutes=25, actor=ACTOR)

    assert validator_errors(exported(api), tmp_path) == set()
    import_feed(other_city, exported(api))
    free = availability(make_api(other_city, "read:schedule"), trip="town", from_stop="D", to_stop="A")
    assert free["bookable_until"] == "2027-03-02T08:35:00+01:00"


RULES = (
    "booking_rule_id,booking_type,prior_notice_duration_min,prior_notice_duration_max,prior_notice_last_day,"
    "prior_notice_last_time,prior_notice_start_day,prior_notice_start_time\n"
    "soon,1,30,2880,,,,\neve,2,,,1,17:00:00,14,08:00:00\n"
)


@pytest.mark.parametrize("notice", [None, 0, 25])
@pytest.mark.parametrize(("pickup", "drop_off"), [("", ""), ("soon", ""), ("eve", ""), ("", "soon"), ("soon", "eve")])
def test_the_export_states_the_rules_that_the_api_enforces(
    in_city, other_city, api, tmp_path, notice, pickup, drop_off
):
    columns = "pickup_booking_rule_id,drop_off_booking_rule_id"
    import_feed(
        in_city, booking_rules=RULES, **stop_times(f"10:00,,A,{pickup},", f"10:10,,C,,{drop_off}", columns=columns)
    )
    fleet.change_line_settings(Line.objects.get(code="R"), notice_minutes=notice, actor=ACTOR)

    first = rows_of(api, "stop_times.txt")[0]
    assert (first["pickup_type"], bool(first["pickup_booking_rule_id"])) == ("2", True)
    assert validator_errors(exported(api), tmp_path) == set()
    import_feed(other_city, exported(api))
    assert availability(make_api(other_city, "read:schedule")) == availability(api)


def test_the_default_notice_is_written_down(api, timetable):
    (rule,) = rows_of(api, "booking_rules.txt")

    assert (rule["booking_type"], rule["prior_notice_duration_min"]) == ("1", "60")
    named = {(row["trip_id"], row["pickup_booking_rule_id"]) for row in rows_of(api, "stop_times.txt")}
    assert named == {("out", rule["booking_rule_id"]), ("town", "")}


def test_a_fare_area_is_no_stop_group(city, api, tmp_path):
    areas = {"areas": "area_id\nA\ninner\n", "stop_areas": "area_id,stop_id\nA,A\ninner,B\n"}
    import_feed(city, **areas, **stop_times("10:00,,A", "10:10,,B", columns=WINDOWS))

    assert validator_errors(exported(api), tmp_path) == set()
    assert "location_groups.txt" not in zipfile.ZipFile(exported(api)).namelist()


def test_polling_by_date_notices_each_change_even_within_a_second(in_city, api, timetable):
    def poll(since):
        return api.request("GET", "feed/gtfs.zip", headers={"If-Modified-Since": since["Last-Modified"]})

    known = api.get("feed/gtfs.zip")
    for minutes in (10, 20):
        assert poll(known).status_code == 304
        fleet.change_line_settings(Line.objects.get(code="R"), notice_minutes=minutes, actor=ACTOR)
        known = poll(known)
        assert known.status_code == 200


@pytest.fixture
def builds(monkeypatch):
    """Counts the builds. Each waits for `may_end`."""

    class Builds(list):
        may_end = threading.Event()

    def counted(*arguments):
        found.append(arguments[0].pk)
        assert found.may_end.wait(60)
        write_feed(*arguments)

    found, write_feed = Builds(), exports.write_feed
    monkeypatch.setattr(exports, "write_feed", counted)
    return found


def fetch(api):
    try:
        return api.get("feed/gtfs.zip")
    finally:
        connection.close()


@pytest.mark.django_db(transaction=True)
def test_twelve_clients_share_one_build(api, timetable, builds, monkeypatch):
    monkeypatch.setattr(feed, "PATIENCE", timedelta(minutes=1))
    with ThreadPoolExecutor(12) as clients:
        answers = clients.map(fetch, [api] * 12)
        wait_for(lambda: builds)
        builds.may_end.set()
        assert len({(answer.status_code, answer["ETag"], answer.getvalue()) for answer in answers}) == 1

    assert len(builds) == 1


@pytest.mark.django_db(transaction=True)
def test_a_long_build_holds_only_its_own_thread(clock, api, timetable, builds):
    with ThreadPoolExecutor(1) as clients:
        first = clients.submit(fetch, api)
        wait_for(lambda: builds)
        clock.shift(feed.PATIENCE)
        second = api.get("feed/gtfs.zip")
        builds.may_end.set()

    assert (error_of(second), second["Retry-After"], first.result().status_code) == ((503, "UNAVAILABLE"), "2", 200)


def test_the_build_of_a_dead_process_is_taken_over(clock, in_city, api, timetable):
    exported(api)
    FeedExport.objects.update(file=None, started_at=now(), lease_until=now() + exports.LEASE)

    clock.shift(exports.LEASE)

    assert api.get("feed/gtfs.zip").status_code == 200


@pytest.mark.parametrize(("notice", "expected"), [(None, (1, "60")), (25, (2, "25"))])
def test_an_uploads_feed_is_ready_at_the_switch_unless_settings_changed(
    in_city, api, timetable, builds, notice, expected
):
    builds.may_end.set()
    uploads.upload_feed("feed.zip", zipped(feed_files()), actor=ACTOR)
    uploads.read_uploads()
    assert len(builds) == 1
    if notice:
        fleet.change_line_settings(Line.objects.filter(code="R").first(), notice_minutes=notice, actor=ACTOR)

    uploads.apply_upload(FeedUpload.objects.get(), actor=ACTOR)

    (rule,) = rows_of(api, "booking_rules.txt")
    assert (len(builds), rule["prior_notice_duration_min"]) == expected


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
