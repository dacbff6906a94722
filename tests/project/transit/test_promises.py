"""A booking keeps what its passenger was told, through any change of the timetable."""

from datetime import timedelta

import pytest

from project.transit.bookings.booking import book as book_directly
from project.transit.models import Booking
from tenants.admin.display import admin_url
from tenants.errors import Conflict
from tests.project.transit.conftest import NAME, PHONE, availability, book, events, try_booking
from tests.project.transit.timetables import fill, rides, running
from tests.support.admin import text_of
from tests.support.factories import ACTOR, make_api
from tests.support.feeds import FLEX, import_feed

pytestmark = pytest.mark.usefixtures("clock", "in_city")

DAY = "2027-03-02"


def is_listed(client):
    return NAME in client.get("/admin/transit/booking/?show=flagged", follow=True).text


def test_shifted_ids_do_not_put_two_busloads_on_one_bus(city, api):
    import_feed(city, **running(T1="08:00", T2="09:00", T3="09:00"))
    fill(api, "T1", "T2", "T3")

    import_feed(city, **running(T1="07:00", T2="08:00", T3="09:00"))

    assert rides(api)[::2] == [("T2", "08:00", None), ("T3", "09:00", "no_seat"), ("T3", "09:00", None)]
    assert rides(api)[::2] == rides(api)[1::2]


def test_passengers_keep_their_time_or_get_the_nearest(city, api):
    import_feed(city, **running(T1="08:00", T2="09:00"))
    fill(api, "T1", "T2")

    import_feed(city, **running(T1="06:00", T2="08:00", T3="09:05"))

    assert rides(api) == 2 * [("T2", "08:00", None)] + 2 * [("T3", "09:05", "rescheduled")]


def test_the_runs_of_a_repeating_trip_become_trips_of_their_own(city, api):
    hourly = "trip_id,start_time,end_time,headway_secs\nT,08:00:00,12:00:00,3600\n"
    import_feed(city, **running(T="08:00"), frequencies=hourly)
    for hour in range(8, 12):
        book(api, trip="T", passengers=8, pickup_time=f"{hour}:00")

    import_feed(city, **running(T="08:05", U="09:05", V="10:05", W="11:05"))
    assert rides(api) == [(trip, f"{hour:02}:05", "rescheduled") for hour, trip in enumerate("TUVW", start=8)]

    import_feed(city, **running(T="08:00"), frequencies=hourly.replace("08:00", "07:50"))
    assert rides(api) == [("T", f"{hour:02}:50", "rescheduled") for hour in range(7, 11)]


def test_a_window_that_opens_later_takes_the_passenger_at_its_start(city, api):
    import_feed(city, **FLEX)
    book(api, pickup_time="18:05")

    import_feed(city, **FLEX | {"stop_times": FLEX["stop_times"].replace("18:00", "18:10")})

    assert rides(api) == [("out", "18:10", "rescheduled")]


@pytest.mark.parametrize("line", ["R", "4711"])
def test_under_new_ids_every_booking_moves_and_newcomers_find_no_room(city, api, line):
    import_feed(city, **running(a="09:00", b="09:00"))
    for trip, passengers in [("a", 3), ("b", 4), ("a", 5), ("b", 4)]:
        book(api, trip=trip, passengers=passengers)

    import_feed(city, **running(line, c="09:00", d="09:00"))

    assert rides(api) == 2 * [("c", "09:00", None), ("d", "09:00", None)]
    assert [try_booking(api, trip=trip).status_code for trip in "cd"] == [409, 409]


def test_a_ride_after_midnight_may_change_its_service_day(city, api):
    import_feed(city, **running(a="24:30"))
    book(api, trip="a", passengers=8)

    import_feed(city, **running(b="00:30"))

    assert rides(api) == [("b", "00:30", None)]
    assert availability(api, trip="b", date="2027-03-03")["seats"] == 0


def test_passengers_on_board_keep_their_seats_under_a_new_id(clock, city, api):
    import_feed(city, **running(a="10:00"))
    book(api, trip="a", date="2027-03-01", passengers=8)
    clock.shift(timedelta(hours=2, minutes=5))

    import_feed(city, **running(b="10:00"))

    assert availability(api, trip="b", date="2027-03-01", from_stop="B")["seats"] == 0


def test_no_order_of_changes_loses_the_flag(city, api, administrator):
    import_feed(city, **running(a="09:00"))
    book(api, trip="a")

    for without_day in (None, DAY, None):
        import_feed(city, **running(a="08:00", without_day=without_day))

    assert (rides(api), is_listed(administrator)) == ([("a", "08:00", "rescheduled")], True)
    assert events(api)[-1][1]["promised_departure_at"] == f"{DAY}T09:00:00+01:00"

    import_feed(city, **running(a="09:00"))

    assert (rides(api), is_listed(administrator)) == ([("a", "09:00", None)], False)


def test_a_ride_that_comes_back_after_the_passenger_was_told_is_flagged_again(city, api, administrator):
    import_feed(city, **running(a="09:00"))
    book(api, trip="a")
    import_feed(city, **running(a="09:00", without_day=DAY))
    administrator.post(admin_url(Booking.objects.get(), "handled"))
    assert not is_listed(administrator)

    import_feed(city, **running(a="09:00"))

    assert (rides(api), is_listed(administrator)) == ([("a", "09:00", "rescheduled")], True)
    assert "There is a seat after all, at 09:00" in text_of(administrator.get(admin_url(Booking.objects.get())))


def test_a_ride_moved_into_the_past_is_listed_and_can_be_cancelled(clock, city, api, administrator):
    import_feed(city, **running(a="11:00"))
    booking = book(api, trip="a", date="2027-03-01")
    clock.shift(timedelta(minutes=39))

    import_feed(city, **running(a="07:00"))

    assert is_listed(administrator)
    assert api.post(f"bookings/{booking['id']}/cancel").json()["status"] == "cancelled"


def test_a_freed_seat_goes_to_whoever_lost_theirs_and_not_to_a_newcomer(city, api):
    import_feed(city, **running(a="09:00", b="09:00"))
    first, *_others = fill(api, "a", "b")
    import_feed(city, **running(a="09:00"))

    api.post(f"bookings/{first['id']}/cancel")

    assert [flag for *_ride, flag in rides(api)] == [None, None, "no_seat"]
    assert try_booking(api, trip="a").status_code == 409


def test_each_mode_keeps_its_own_seats_and_only_live_bookings_are_listed(city, api, administrator):
    tester = make_api(city, "write:bookings", "read:bookings", livemode=False)
    import_feed(city, **running(a="09:00"))
    book(tester, trip="a", passengers=8), book(api, trip="a", passengers=8, name="")

    import_feed(city, **running(b="09:05"))

    assert rides(api) == rides(tester) == [("b", "09:05", "rescheduled")]
    assert list(Booking.objects.filter(needs_attention=True).values_list("livemode", flat=True)) == [True]


def test_a_ride_that_has_moved_since_it_was_offered_is_not_booked(city, api):
    import_feed(city, **running(a="09:00"))
    book(api, trip="a")
    offered = Booking.objects.get()
    import_feed(city, **running(a="09:30"))
    ride = {"trip": "a", "date": offered.date, "from_stop": "A", "to_stop": "C"}

    with pytest.raises(Conflict, match="09:30"):
        book_directly(**ride, phone=PHONE, expected_departure=offered.departure_at, actor=ACTOR)
