"""SQLite has no statistics, so its plan for a few rows is also its plan for a million."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.project.transit.conftest import PHONE, book

pytestmark = [
    pytest.mark.skipif(connection.vendor != "sqlite", reason="about SQLite's planner"),
    pytest.mark.usefixtures("timetable"),
]


def plans(request, mentioning):
    """Of the request's queries with that text after their WHERE."""
    with CaptureQueriesContext(connection) as queries:
        assert request().status_code == 200
    chosen = [query["sql"] for query in queries if mentioning in query["sql"].partition(" WHERE ")[2]]
    assert chosen
    return [str(connection.connection.execute(f"EXPLAIN QUERY PLAN {sql}").fetchall()) for sql in chosen]


def test_a_days_bookings_come_in_order(api):
    (plan,) = plans(lambda: api.get("bookings", date="2027-03-02"), '"transit_booking"."date"')

    assert ("date=?" in plan, "B-TREE" in plan) == (True, False)


def test_a_passenger_is_found_by_the_number(administrator, api):
    book(api)

    def look_up():
        return administrator.post("/admin/transit/booking/lookup/", {"phone": PHONE}, follow=True)

    assert all("phone_digest=?" in plan for plan in plans(look_up, "phone_digest"))


def test_a_ride_is_looked_up_along_indexes(api):
    def ask():
        return api.get("trips/out/availability", date="2027-03-02", from_stop="A", to_stop="C")

    (stops,), (calls,) = plans(ask, "parent_code"), plans(ask, "pattern_id")

    assert ("AND code=?" in stops, "AND parent_code=?" in stops, "pattern_id=?" in calls) == (True, True, True), stops


def test_the_first_stops_come_in_order(administrator):
    (plan,) = plans(lambda: administrator.get("/admin/transit/stopgroup/suggestions/"), "LIMIT 50")

    assert ("stops_by_name" in plan, "B-TREE" in plan) == (True, False)


def test_only_the_trips_of_a_pages_lines_are_sorted(administrator):
    lines, trips = plans(lambda: administrator.get("/admin/transit/trip/"), '"short_name" ASC')

    assert ("line_id=?" in lines, "line_id=?" in trips) == (True, True)


def test_a_rides_seats_are_counted_along_the_trips_index(api):
    (plan,) = plans(lambda: api.get("trips/out/availability", date="2027-03-02", from_stop="A", to_stop="C"), "run =")

    assert "date=? AND trip=?" in plan


def test_a_cancellation_looks_for_waiting_passengers_only_on_nearby_days(api):
    booking = book(api)

    (plan,) = plans(lambda: api.post(f"bookings/{booking['id']}/cancel"), '"flag" IN')

    assert "date=?" in plan
