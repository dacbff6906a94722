import gc

import pytest

from project.transit.bookings.review import preview, review_all_cities
from project.transit.gtfs.importer import read_feed
from project.transit.models import Booking, Timetable
from project.transit.timetable.switching import switch_to
from tests.project.transit.conftest import availability, book, events
from tests.support.factories import ACTOR
from tests.support.feeds import (
    FLEX,
    feed_files,
    import_feed,
    renamed_trip,
    stop_times,
    trips_at,
    without_the_trip,
    zipped,
)

WITHOUT_THE_TRIP = without_the_trip()


def test_a_booking_whose_trip_is_dropped_stays_and_is_flagged(city, api, timetable, administrator):
    booking = book(api)

    import_feed(city, **WITHOUT_THE_TRIP)
    import_feed(city, **WITHOUT_THE_TRIP)

    flagged = api.get(f"bookings/{booking['id']}").json()
    assert flagged == booking | {"flag": "not_served", "version": 2, "updated_at": flagged["updated_at"]}
    assert events(api)[1:] == [("booking.updated", flagged)]
    assert "affects 1 booking" in administrator.get("/admin/").text

    import_feed(city)

    assert events(api)[-1][1]["flag"] is None
    assert "affects 1 booking" not in administrator.get("/admin/").text


def test_a_booking_follows_its_trip_to_a_new_time(city, api, timetable):
    book(api, passengers=8)

    import_feed(city, **stop_times("11:00,,A", "11:10,,C"))

    moved = events(api)[-1][1]
    assert (moved["flag"], moved["departure_at"]) == ("rescheduled", "2027-03-02T11:00:00+01:00")
    assert availability(api)["seats"] == 0


def standing(api):
    return [(booking["trip"], booking["flag"]) for booking in reversed(api.get("bookings").json()["data"])]


def test_a_booking_keeps_its_seats_when_its_trip_gets_a_new_id(city, api, timetable, administrator):
    booking = book(api, passengers=8)

    import_feed(city, **renamed_trip("4711"))

    followed = api.get(f"bookings/{booking['id']}").json()
    assert followed == booking | {"trip": "4711", "version": 2, "updated_at": followed["updated_at"]}
    assert events(api)[1:] == [("booking.updated", followed)]
    assert availability(api, trip="4711")["seats"] == 0
    assert "affects" not in administrator.get("/admin/").text


@pytest.mark.parametrize(
    "feed",
    [
        FLEX,
        stop_times("6:00,,A", "6:10,,C")
        | {"frequencies": "trip_id,start_time,end_time,headway_secs\nout,06:00:00,20:00:00,3600\n"},
    ],
    ids=["window", "repeating"],
)
def test_so_does_one_for_a_chosen_time(city, api, feed):
    import_feed(city, **feed)
    book(api, pickup_time="19:00")

    import_feed(
        city,
        **{name: text.replace("out", "new") for name, text in feed.items() if name != "trips"},
        trips=feed["trips"].replace(",out", ",new"),
    )

    assert standing(api) == [("new", None)]


def test_full_trips_that_swap_their_ids_keep_their_passengers(city, api):
    import_feed(city, **trips_at(a=0, b=10))
    for trip in "ab":
        book(api, trip=trip, passengers=8)

    import_feed(city, **trips_at(b=0, a=10))

    assert standing(api) == [("b", None), ("a", None)]


def test_those_whose_time_still_runs_are_seated_before_the_rescheduled(city, api):
    import_feed(city, **trips_at(a=0, b=30))
    for trip, passengers in [("a", 2), ("a", 2), ("b", 5)]:
        book(api, trip=trip, passengers=passengers)

    import_feed(city, **trips_at(b=0))

    assert standing(api) == [("b", None), ("b", None), ("b", "no_seat")]


@pytest.mark.parametrize(
    "feed",
    [trips_at(a=16), trips_at(a=0) | {"trips": "route_id,service_id,trip_id\nS,week,a"}],
    ids=["another time", "a line that cannot be booked"],
)
def test_a_booking_is_flagged_where_its_new_trip_would_be_a_guess(city, api, timetable, feed):
    book(api)

    import_feed(city, **feed)

    assert standing(api) == [("out", "not_served")]


def test_a_change_elsewhere_on_the_trip_keeps_the_seats_right_and_raises_nothing(city, api, timetable):
    book(api, from_stop="B", passengers=8)

    import_feed(city, **stop_times("9:50,,D", "10:00,,A", "10:10,,B", "10:10,,C"))

    assert len(events(api)) == 1
    assert [availability(api, to_stop=stop)["seats"] for stop in "BC"] == [8, 0]


def test_past_and_cancelled_bookings_are_left_alone(clock, city, api, timetable):
    book(api)
    api.post(f"bookings/{book(api, date='2027-03-09')['id']}/cancel")
    clock.shift(3 * 24 * 3600)

    import_feed(city, **WITHOUT_THE_TRIP)

    assert "booking.updated" not in dict(events(api))


def test_bookings_move_with_the_switch_itself(in_city, api, timetable):
    book(api)
    draft, _report = read_feed(zipped(feed_files(**WITHOUT_THE_TRIP)))

    switch_to(draft, "feed.zip", actor=ACTOR)

    assert events(api)[-1][1]["flag"] == "not_served"


def test_a_worker_finds_the_buses_that_an_earlier_version_overfilled(in_city, api, timetable):
    book(api), book(api)
    Booking.objects.update(passengers=8)
    Timetable.objects.update(reviewed_revision=0)

    review_all_cities()

    assert standing(api) == [("out", None), ("out", "no_seat")]


def test_a_review_that_starts_as_another_threads_ends_leaves_the_garbage_collector_running(in_city, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", lambda: False)  # the other thread resumes it just after this answer
        preview(None)

    is_running = gc.isenabled()
    gc.enable()
    assert is_running
