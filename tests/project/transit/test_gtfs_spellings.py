"""What spreadsheets and data frames make of a feed that passes through them."""

import csv
import io
import re

import pytest

from tests.support.feeds import WINDOWS, exported, feed_files, import_feed, zipped

NUMBERED = feed_files(
    agency="agency_id,agency_name,agency_url,agency_timezone\n1,Bus,https://a.example,Europe/Berlin\n"
    "2,Taxi,https://b.example,Europe/Berlin\n",
    stops="stop_id,stop_name,stop_desc,stop_lat,stop_lon,location_type,parent_station,platform_code\n"
    "10,Bahnhof,,50.1,9.1,1,,\n11,Bahnhof,Vorplatz,50.1,9.1,,10,2\n12,Rathaus,,50.11,9.11,0,,\n",
    routes="route_id,agency_id,route_short_name,route_type,route_color\n5,2,7,715,000099\n",
    calendar="service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,start_date,end_date\n"
    "3,1,1,1,1,1,0,0,20270101,20271231\n",
    calendar_dates="service_id,date,exception_type\n3,20270302,2\n",
    booking_rules="booking_rule_id,booking_type,prior_notice_last_day,prior_notice_last_time,prior_notice_service_id,"
    "prior_notice_duration_min\n8,2,1,17:00:00,3,\n9,1,,,,30\n",
    location_groups="location_group_id,location_group_name\n20,Stadt\n",
    location_group_stops="location_group_id,stop_id\n20,11\n20,12\n",
    trips="route_id,service_id,trip_id,direction_id\n5,3,100,\n5,3,101,1\n",
    frequencies="trip_id,start_time,end_time,headway_secs,exact_times\n100,12:30:00,14:00:00,1800,\n",
    stop_times=f"trip_id,stop_sequence,arrival_time,departure_time,stop_id,location_group_id,{WINDOWS},timepoint,"
    "pickup_type,pickup_booking_rule_id,stop_headsign\n100,1,00:30:00,00:30:00,11,,,,1,2,8,Rathaus\n"
    "100,2,24:05:00,24:05:00,12,,,,0,,,\n101,1,,,,20,18:00:00,22:00:00,,2,9,\n",
)
DATES = ("start_date", "end_date", "date")
FLAGS = ("day", "timepoint")


def duration(value):
    days, hours = divmod(int(value[:2]), 24)
    return f"{days} days {hours:02}{value[2:]}"


def half_day(value):
    hours = int(value[:2])
    return value if hours > 23 else f"{hours % 12 or 12}{value[2:]} {'AM' if hours < 12 else 'PM'}"


def in_times(change):
    return lambda file, column, value: change(value) if re.fullmatch(r"\d\d:\d\d:\d\d", value) else value


def in_dates(form):
    return lambda file, column, value: form.format(value[:4], value[4:6], value[6:]) if column in DATES else value


def in_flags(no, yes):
    return lambda file, column, value: (
        (no, yes)[int(value)] if value and column.endswith(FLAGS) and file != "booking_rules.txt" else value
    )


def as_floats(file, column, value):
    """A column that defines ids has no gaps, so its numbers stay whole."""
    defines = column == NUMBERED[file].split(",")[0] and file.startswith(("agency", "stops", "routes", "booking"))
    defines |= (file, column) in {
        ("trips.txt", "trip_id"),
        ("calendar.txt", "service_id"),
        ("location_groups.txt", "location_group_id"),
    }
    return f"{int(value)}.0" if value.isdigit() and not defines else value


SPELLINGS = {
    "numbers as floats": as_floats,
    **{f"gaps as {gap}": lambda file, column, value, gap=gap: value or gap for gap in ("nan", "<NA>", "NULL", "#N/A")},
    "dates with exponents": lambda file, column, value: f"{int(value):.9E}" if column in DATES else value,
    "dates with dashes": in_dates("{}-{}-{}"),
    "dates with midnight": in_dates("{}-{}-{} 00:00:00"),
    "dates with slashes": in_dates("{}/{}/{}"),
    "times as durations": in_times(duration),
    "times with AM and PM": in_times(half_day),
    "times with fractions": in_times("{}.000".format),
    "True and False": in_flags("False", "True"),
    "WAHR and FALSCH": in_flags("FALSCH", "WAHR"),
    "colours as numbers": lambda file, column, value: value.lstrip("0") if column == "route_color" else value,
}


def respelt(file, change):
    header, *rows = csv.reader(io.StringIO(NUMBERED[file]))
    text = io.StringIO()
    csv.writer(text).writerows([header, *([change(file, *cell) for cell in zip(header, r, strict=True)] for r in rows)])
    return text.getvalue()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_values_in_another_spelling_read_as_the_clean_ones(city, api, spelling):
    clean = import_feed(city, zipped(NUMBERED)), exported(api).getvalue()

    report = import_feed(city, zipped({file: respelt(file, SPELLINGS[spelling]) for file in NUMBERED}))

    assert (report, exported(api).getvalue()) == clean
    assert report["warnings"] == []


@pytest.mark.parametrize(
    "rename", [str.capitalize, str.upper, "{}.txt".format, lambda name: name.replace(".txt", ".csv")]
)
def test_a_cancelled_day_stays_cancelled_however_the_files_are_named(city, api, rename):
    report = import_feed(city, zipped({rename(name): text for name, text in NUMBERED.items()}))

    assert report["warnings"] == []
    assert [len(api.get("trips", date=day).json()["data"]) for day in ("2027-03-02", "2027-03-03")] == [0, 2]
