from urllib.parse import quote

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from project.transit import fleet
from project.transit.api.timetable import AvailabilitySerializer, TripSerializer
from project.transit.models import Line
from tests.project.transit.conftest import availability, refused_for
from tests.support.factories import ACTOR, error_of, make_api
from tests.support.feeds import FEED, FLEX, import_feed, renamed_trip, timetable_of


def trip_ids(api, **query):
    return [trip["id"] for trip in api.get("trips", **query).json()["data"]]


def test_trips_are_filtered_by_date_line_and_stop(city, api):
    import_feed(
        city,
        calendar_dates="service_id,date,exception_type\nweek,20270303,2\nweek,20270306,1\n",
        stops=FEED["stops"].replace("stop_lon", "stop_lon,parent_station,location_type").replace("9.13", "9.13,P")
        + "P,Waldbad,50.13,9.13,,1\n",
    )

    assert [bool(trip_ids(api, date=f"2027-03-0{day}")) for day in (2, 3, 6, 7)] == [True, False, True, False]
    assert trip_ids(api, line="S") == trip_ids(api, stop="D") == trip_ids(api, stop="P") == ["town"]
    assert trip_ids(api, stop="A", line="", date="") == ["out", "town"]
    assert trip_ids(api, line="none") == trip_ids(api, stop="none") == []


def test_a_stop_finds_the_trips_of_its_group(city, api):
    import_feed(city, **FLEX)

    assert (trip_ids(api, stop="B"), trip_ids(api, stop="D")) == (["out"], [])


@pytest.mark.parametrize("date", ["tomorrow", "2027-02-30", "0001-01-01", "9999-12-31"])
def test_a_bad_date_is_named(api, timetable, date):
    assert refused_for(api.get("trips", date=date))[0] == refused_for(api.get("trips/out", date=date))[0] == "date"


@pytest.mark.parametrize("code", ["1.T0.5-R-j27-1.1.H", "de:08:1 a", "a/b/c", "100%?#ä", "x.json"])
def test_any_id_of_a_feed_has_an_address(city, api, code):
    import_feed(city, **renamed_trip(code))

    assert api.get(f"trips/{quote(code, safe='')}").json()["id"] == code
    assert availability(api, trip=quote(code, safe=""))["trip"] == code


def test_a_city_sees_only_its_own_timetable(other_city, timetable):
    other = make_api(other_city, "read:schedule")

    assert timetable_of(other) == {"stops": [], "lines": [], "trips": []}
    for route in ("stops/A", "lines/R", "trips/out", "trips/out/availability"):
        assert error_of(other.get(route)) == (404, "NOT_FOUND")


def test_a_page_of_trips_makes_a_fixed_number_of_queries(city, api):
    trips = "".join(f"{'RS'[n % 2]},week,t{n}\n" for n in range(60))
    rows = "".join(f"t{n},8:00:00,,A,{n}\nt{n},9:00:00,,B,99\n" for n in range(60))
    import_feed(city, trips=FEED["trips"] + trips, stop_times=FEED["stop_times"] + rows)

    def queries(limit):
        with CaptureQueriesContext(connection) as made:
            assert len(trip_ids(api, limit=limit, date="2027-03-02")) == limit
        return len([query for query in made if "transit_" in query["sql"]])

    assert queries(1) == queries(60) <= 7


def test_trips_are_as_their_description_says(city, api):
    frequencies = "trip_id,start_time,end_time,headway_secs\nout,06:00:00,08:00:00,1800\n"
    for feed in (FLEX, {"frequencies": frequencies}):
        import_feed(city, **feed)
        trip = api.get("trips/out", date="2027-03-02").json()

        assert TripSerializer(trip).data == trip


def test_availability_is_as_its_description_says(api, timetable):
    answer = availability(api)

    assert list(AvailabilitySerializer(answer).data.items()) == list(answer.items())


@pytest.mark.parametrize(
    ("feed", "bookable"),
    [
        ({}, False),
        ({"routes": FEED["routes"].replace(",3", ",715")}, True),
        ({"stop_times": FEED["stop_times"].replace("sequence", "sequence,pickup_type").replace("D,1", "D,1,2")}, True),
        (FLEX, True),
    ],
)
def test_lines_that_the_feed_marks_are_bookable(city, api, feed, bookable):
    import_feed(city, **feed)

    assert api.get("lines/S").json()["bookable"] is api.get("trips", line="S").json()["data"][0]["bookable"] is bookable


def test_vehicles_and_booking_settings_outlast_an_import(in_city, api, timetable):
    bus = fleet.add_vehicle(name="Bus", license_plate="AB-C 1", seats=12, wheelchair_places=2, actor=ACTOR)
    fleet.change_line_settings(Line.objects.get(code="S"), bookable=True, vehicle=bus, actor=ACTOR)

    import_feed(in_city)

    free = availability(api, trip="town", from_stop="D", to_stop="A")
    assert (free["seats"], free["wheelchair_places"]) == (12, 2)
    (vehicle,) = api.get("vehicles").json()["data"]
    assert (vehicle["license_plate"], vehicle["external_id"], vehicle["lines"]) == ("AB-C 1", None, ["S"])
    assert api.get(f"vehicles/{vehicle['id']}").json() == vehicle
