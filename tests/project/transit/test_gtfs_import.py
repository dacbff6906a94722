import io
import random
import zipfile
from contextlib import suppress

import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from project.transit.gtfs import archive, uploads
from project.transit.gtfs.importer import read_feed
from project.transit.models import FeedUpload, Pattern, Service, ServiceDate, Stop, Timetable, Trip
from project.transit.timetable import versions
from tenants.context import all_cities, city_context
from tenants.errors import TooLarge
from tests.project.transit.conftest import availability, book, refused_for, try_booking
from tests.support.factories import ACTOR
from tests.support.feeds import FEED, FLEX, WINDOWS, feed_files, import_feed, stop_times, timetable_of, zipped


def each_line(change):
    return lambda files: {
        name: "".join(f"{change(line)}\n" for line in text.splitlines()) for name, text in files.items()
    }


def shuffled(text):
    header, *rows = text.splitlines(keepends=True)
    random.Random(1).shuffle(rows)
    return "".join([header, *rows])


SAVED_AS = {
    "bom": lambda files: {name: f"\ufeff{text}" for name, text in files.items()},
    "crlf": each_line(lambda line: f"{line}\r"),
    "padded": each_line(lambda line: f" {line.replace(',', ' , ')} "),
    "quoted and padded": each_line(lambda line: ' "{}" '.format(line.replace(",", '" , "'))),
    "blank last lines": lambda files: {name: f"{text}\n \n,,,\n" for name, text in files.items()},
    "no last newline": lambda files: {name: text.rstrip() for name, text in files.items()},
    "unknown columns": each_line(lambda line: f"remark,{line},"),
    "header in capitals": each_line(lambda line: line.upper() if "_id" in line else line),
    "any order": lambda files: {name: shuffled(text) for name, text in files.items()},
    "a row twice": lambda files: files | {"stops.txt": files["stops.txt"] + "A,Bahnhof,50.10,9.10\n"},
    "in a folder": lambda files: (
        {f"gtfs 2027/{name}": text for name, text in files.items()}
        | {f"__MACOSX/gtfs 2027/._{name}": b"\0\5\x16\7" for name in files}
        | {"gtfs 2027/.DS_Store": b"\0"}
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_feed_as_people_save_it_reads_as_the_clean_one(city, api, form):
    clean_report, clean = import_feed(city), timetable_of(api)

    report = import_feed(city, zipped(SAVED_AS[form](feed_files())))

    assert timetable_of(api) == clean
    assert report | {"ignored_columns": []} == clean_report
    assert clean_report == {"stops": 4, "lines": 2, "trips": 2, "stop_times": 5, "warnings": [], "ignored_columns": []}


def test_dates_alone_make_a_calendar_and_ids_are_kept_as_written(city, api):
    import_feed(
        city,
        calendar=None,
        calendar_dates="service_id,date,exception_type\nweek,20270306,1\nweek,20270308,1\n",
        stops=FEED["stops"].replace("A,", "000300603005,"),
        stop_times=FEED["stop_times"].replace(",A,", ",000300603005,"),
    )

    assert [len(api.get("trips", date=f"2027-03-0{day}").json()["data"]) for day in (5, 6, 7, 8)] == [0, 2, 0, 2]
    assert api.get("stops/000300603005").json()["name"] == "Bahnhof"
    assert api.get("lines/R").json()["route_type"] == 715


def times_of(api, field="departure_time", **query):
    return [row[field] for row in api.get("trips/out", **query).json()["stop_times"]]


def test_times_are_read_in_all_their_forms(city, api):
    import_feed(city, **stop_times("6:30:00,,A", ",06:30,B", "26:05:00,26:05:00,C", "100:15:00,100:15:00,D"))

    assert times_of(api) == times_of(api, "arrival_time") == ["06:30:00", "06:30:00", "26:05:00", "100:15:00"]


def test_empty_times_are_interpolated(city, api):
    import_feed(city, **stop_times("9:55:00,10:00:00,A", ",,B", ",,C", "10:30:00,10:40:00,D"))

    assert times_of(api) == ["10:00:00", "10:10:00", "10:20:00", "10:40:00"]
    assert times_of(api, "exact") == [True, False, False, True]


def test_times_count_from_noon_less_twelve_hours(city, api):
    sundays = FEED["calendar"].replace("0,0,", "0,1,")
    import_feed(city, calendar=sundays, **stop_times("00:30:00,00:30:00,A", "06:30:00,06:30:00,B"))

    assert times_of(api, "departure_at", date="2027-03-28") == [
        "2027-03-27T23:30:00+01:00",
        "2027-03-28T06:30:00+02:00",
    ]
    assert times_of(api, "departure_at", date="2027-10-31") == [
        "2027-10-31T01:30:00+02:00",
        "2027-10-31T06:30:00+01:00",
    ]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["23:50,,A", "00:05,,B", "00:20,,C"], ["23:50:00", "24:05:00", "24:20:00"]),
        (["23:50,,A", ",,B", "00:10,,C"], ["23:50:00", "24:00:00", "24:10:00"]),
        (["23:50,,A", "23:59,00:01,B", "24:20,,C"], ["23:50:00", "24:01:00", "24:20:00"]),
        (["23:50,,A", ",,B,00:00,00:15", "00:20,,C"], ["23:50:00", None, "24:20:00"]),
    ],
)
def test_times_that_start_again_at_midnight_are_read_as_the_next_day(city, api, rows, expected):
    report = import_feed(city, **stop_times(*rows, columns=WINDOWS))

    assert times_of(api) == expected
    assert report["warnings"] == ["Times after midnight, such as 00:05, were read as 24:05 in the trips: out"]
    assert book(api, from_stop="B", pickup_time=expected[1] or "24:05")["departure_at"].startswith("2027-03-03T00:0")


@pytest.mark.parametrize("second", ["19:50", "02:20"])
def test_other_times_that_run_backwards_make_the_trip_unbookable(city, api, second):
    report = import_feed(city, **stop_times("20:10,,A", f"{second},,B", "20:30,,C"))

    assert report["warnings"] == ["Trips whose times run backwards cannot be booked: out"]
    assert refused_for(try_booking(api))[0] == "trip"


def test_a_window_after_a_timed_stop_is_kept(city, api):
    import_feed(city, **stop_times("10:00:00,10:00:00,A,,", ",,B,10:05:00,11:00:00", columns=WINDOWS))

    assert times_of(api) == ["10:00:00", None]
    assert times_of(api, "window", date="2027-03-02")[1] == {
        "start_time": "10:05:00",
        "end_time": "11:00:00",
        "start_at": "2027-03-02T10:05:00+01:00",
        "end_at": "2027-03-02T11:00:00+01:00",
    }


def changed(file, old, new):
    assert old in FEED[file]
    return {file: FEED[file].replace(old, new, 1)}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (changed("stops", "Rathaus", 'Am "Alten" Markt'), "stops.txt, line 3: A quote is not escaped"),
        (changed("stops", "Rathaus", '"Am "Alten" Markt"'), "stops.txt, line 3: A quote is not escaped"),
        (changed("stops", "Rathaus", '"Rathaus'), "stops.txt, line 3: A quote is not escaped"),
        (changed("stop_times", "C,3", "C,2"), "stop_times.txt, line 4: The trip out already has the stop_sequence 2"),
        ({"stops": FEED["stops"].encode("cp1252")}, "stops.txt, line 4: The text is not UTF-8"),
        ({"stops": FEED["stops"].encode("utf-16")}, "stops.txt, line 1: The text is not UTF-8"),
        ({"stops": FEED["stops"].replace(",", ";")}, "stops.txt, line 1: The column stop_id is missing"),
        (changed("stops", "Rathaus", "Rathaus, Markt"), "stops.txt, line 3: There are more values than columns"),
        (changed("stops", "B,", "A,"), "stops.txt, line 3: An earlier line has the same stop_id"),
        (changed("stops", "50.11", '"50,11"'), "stops.txt, line 3: stop_lat is “50,11”"),
        (changed("stops", "Rathaus", "x" * 200_000), "stops.txt, line 3: The line is longer"),
        (changed("stop_times", ",B,", ",X,"), "line 3: stop_id is “X”. There is no such id in stops.txt"),
        (changed("stop_times", "town,09:20", "x,09:20"), "line 6: trip_id is “x”. There is no such id in trips.txt"),
        (changed("stop_times", "10:11:00", "10:61"), "line 4: departure_time is “10:61”"),
        (changed("stop_times", "10:00:00,10:00:00", ","), "line 2: A trip’s first and last stop need a time"),
        (changed("trips", "S,", "X,"), "trips.txt, line 3: route_id is “X”"),
        (changed("calendar", "20271231", "31.12.2027"), "calendar.txt, line 2: end_date is “31.12.2027”"),
        (changed("agency", "Europe/Berlin", "Berlin"), "agency.txt, line 2: agency_timezone is “Berlin”"),
        ({"Stops.txt": "stop_id\n"}, "holds both stops.txt and Stops.txt"),
        ({"stops": FEED["stops"] + "\n" * 2_000_000}, "more than 1,100,000 blank lines"),
        ({"trips": FEED["trips"] + "R,week,out\n" * 200_000}, "More than 100,000 lines repeat an earlier one"),
        ({"stop_times": FEED["stop_times"] + "out,,,A,1\n" * 1_000_000}, "line 7: The trip out already has"),
        (stop_times(*["10:00,,A"] * 5001), "line 5002: The trip out has more than 5,000 stop times"),
        ({"calendar": None}, "neither calendar.txt nor calendar_dates.txt"),
        ({"routes": None}, "It lacks routes.txt"),
        ({"stop_times": ""}, "no trip that can be kept"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_feed_is_refused_with_its_cause_and_the_old_timetable_stays(city, api, timetable, files, message):
    before = timetable_of(api)

    with pytest.raises(ValidationError) as refusal:
        import_feed(city, **files)

    assert message in refusal.value.messages[0]
    assert timetable_of(api) == before


def test_a_missing_parent_station_or_shape_is_a_warning(city, api):
    report = import_feed(
        city,
        stops=FEED["stops"].replace("stop_lon", "stop_lon,parent_station").replace("9.10", "9.10,gone"),
        trips=FEED["trips"].replace("trip_id", "trip_id,shape_id").replace(",out", ",out,curve"),
    )

    assert report["warnings"] == [
        "Stops whose parent station is missing were kept without it: A",
        "shapes.txt is missing, but trips name shapes: curve",
    ]
    assert api.get("stops/A").json()["parent_station"] is None


@pytest.mark.parametrize(
    ("files", "warning"),
    [
        (
            {"calendar_dates": "service_id,date,exception_type\nWEEK,20270302,2\nweek,20270304,2\nx,20270305,1"},
            "calendar_dates.txt cancels days of calendars that are not in calendar.txt: WEEK",
        ),
        (
            FLEX | {"location_group_stops": "location_group_id,stop_id\narea,A\nArea,B\nArea,C\narea,D"},
            "location_group_stops.txt names groups that are not in location_groups.txt: Area",
        ),
    ],
)
def test_a_misspelt_id_that_takes_a_rows_effect_away_is_named(city, files, warning):
    assert import_feed(city, **files)["warnings"] == [warning]


def test_escaped_quotes_and_line_breaks_are_text(city, api):
    import_feed(city, **changed("stops", "Rathaus", '"Am ""Alten"" Markt,\nSüd"'))

    assert api.get("stops/B").json()["name"] == 'Am "Alten" Markt,\nSüd'


DRAFT_TIMES = (
    "trip_id,stop_id,stop_sequence,pickup_type,drop_off_type,start_pickup_dropoff_window,end_pickup_dropoff_window\n"
    "out,area,1,2,1,18:00:00,22:00:00\nout,area,2,1,2,18:00:00,22:00:00\n"
)


@pytest.mark.parametrize(
    "groups",
    [
        {"location_groups": "location_group_id,location_id,location_group_name\narea,A,Stadtgebiet\narea,B\narea,C"},
        {"areas": "area_id,area_name\narea,Stadtgebiet\n", "stop_areas": "area_id,stop_id\narea,A\narea,B\narea,C\n"},
    ],
)
def test_the_draft_spellings_of_flex_read_as_the_adopted_one(city, api, groups):
    import_feed(city, **FLEX)
    adopted = timetable_of(api)

    import_feed(city, trips=FLEX["trips"], stop_times=DRAFT_TIMES, **groups)

    assert timetable_of(api) == adopted
    group = times_of(api, "stop_group")[0]
    assert group == {"id": "area", "name": "Stadtgebiet", "is_zone": False, "stops": ["A", "B", "C"]}


def test_a_placeholder_for_a_group_among_the_stops_is_left_out(city, api):
    stops = FEED["stops"].replace("stop_lon", "stop_lon,location_type") + "area,Platzhalter,,,101\n"

    report = import_feed(city, **FLEX | {"stops": stops, "stop_times": DRAFT_TIMES})

    assert report["warnings"] == ["Rows of stops.txt with an unknown location_type were left out: area"]
    assert book(api, pickup_time="19:00")["from_stop"] == "A"


@pytest.mark.parametrize("column", ["drop_off_booking_rule_id", "dropoff_booking_rule_id"])
def test_a_rule_for_the_drop_off_makes_a_line_bookable(city, api, column):
    files = stop_times("10:00,,A,", "10:10,,C,early", columns=column) | {"trips": FLEX["trips"]}

    import_feed(city, **files, booking_rules="booking_rule_id,booking_type,prior_notice_duration_min\nearly,1,90\n")

    assert availability(api)["bookable_until"] == "2027-03-02T08:30:00+01:00"


@pytest.mark.skipif(connection.vendor != "postgresql", reason="about PostgreSQL's planner")
def test_the_planner_knows_the_size_of_a_timetable_as_soon_as_it_is_imported(city):
    import_feed(
        city, calendar_dates="service_id,date,exception_type\nweek,20270306,1\nweek,20270307,1\nweek,20270308,2"
    )

    with connection.cursor() as cursor:
        cursor.execute("SELECT relname, reltuples FROM pg_class")
        counted = dict(cursor.fetchall())
    assert [counted[model._meta.db_table] for model in (Stop, Service, ServiceDate, Trip)] == [4, 1, 3, 2]


def test_the_report_names_all_that_is_not_kept(city, api):
    report = import_feed(
        city,
        trips=FEED["trips"] + "R,never,ghost\n",
        stop_times=FEED["stop_times"].replace("stop_sequence", "stop_sequence,fare_km"),
        shapes="shape_id\n",
        calendar_dates="",
        fare_rules="fare_id\n",
    )

    assert report["warnings"] == [
        "Trips whose calendar is missing never run and were left out: ghost",
        "These files are empty: calendar_dates.txt",
        "These files are not kept: fare_rules.txt, shapes.txt",
    ]
    assert report["ignored_columns"] == ["stop_times.txt: fare_km"]
    assert [trip["id"] for trip in timetable_of(api)["trips"]] == ["out", "town"]


def test_trips_with_the_same_calls_share_a_pattern(in_city):
    trips = "".join(f"R,week,t{n}\n" for n in range(1500))
    rows = "".join(f"t{n},{n // 60}:{n % 60:02}:00,,A,1\nt{n},30:00:00,,B,2\n" for n in range(1500))

    report = import_feed(in_city, trips=FEED["trips"] + trips, stop_times=FEED["stop_times"] + rows)

    assert (report["trips"], Pattern.objects.count()) == (1502, 3)


def test_the_size_limits_refuse_before_anything_is_unpacked(in_city, tmp_path):
    with (tmp_path / "large.zip").open("w+b") as large:
        large.truncate(archive.MAX_ZIPPED + 1)
        with pytest.raises(TooLarge, match="200 MB"):
            read_feed(large)

    content = zipped(feed_files())
    with zipfile.ZipFile(content, "a") as announced:
        announced.writestr("shapes.txt", "")
        announced.getinfo("shapes.txt").file_size = archive.MAX_UNPACKED
    with pytest.raises(TooLarge, match="2 GB"):
        read_feed(content)
    assert not Timetable.objects.exists()


@settings(max_examples=150)
@given(st.data())
def test_damage_to_the_zip_file_is_refused_or_harmless(in_city, data):
    content = bytearray(zipped(feed_files()).getvalue())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))

    with suppress(ValidationError):
        assert read_feed(io.BytesIO(content))[1]["stop_times"] == 5


def test_replaced_and_refused_versions_are_deleted_later(clock, city, api):
    import_feed(city, **FLEX)
    import_feed(city)
    with pytest.raises(ValidationError):
        import_feed(city, calendar=None)
    before = timetable_of(api)

    clock.shift(versions.GRACE)
    versions.delete_expired_versions()

    with city_context(city):
        assert (Timetable.objects.count(), Stop.objects.count()) == (1, 4)
    assert timetable_of(api) == before


def test_a_second_upload_waits_for_the_first_and_leaves_its_worker_process_free(clock, city, other_city, monkeypatch):
    def statuses():
        with all_cities():
            return sorted(FeedUpload.objects.values_list("status", flat=True))

    def read_while_another_process_asks(*arguments):
        uploads.read_uploads()
        seen.append(statuses())
        return read_feed(*arguments)

    seen = []
    monkeypatch.setattr(uploads, "read_feed", read_while_another_process_asks)
    for each in (city, other_city):
        with city_context(each):
            uploads.upload_feed("feed.zip", zipped(feed_files()), actor=ACTOR)

    uploads.read_uploads()

    assert [*seen, statuses()] == [["reading", "waiting"], ["reading", "ready"], ["ready", "ready"]]


def test_the_command_reports_counts_or_one_clear_line(city, processes, tmp_path):
    (tmp_path / "feed.zip").write_bytes(zipped(feed_files()).getvalue())
    (tmp_path / "feed.txt").write_text("not a zip file")

    assert processes.json("importgtfs", city.slug, "feed.zip")["stop_times"] == 5
    for name, cause in [("feed.txt", "not a zip file"), ("none.zip", "No such file")]:
        result = processes.run("importgtfs", city.slug, name, "--json")
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
        assert cause in result.stderr
