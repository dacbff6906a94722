from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from django.db import connection, transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from project.transit import fleet
from project.transit.models import Booking, Line
from tests.project.transit.conftest import PHONE, RIDE, availability, book, events, refused_for, try_booking
from tests.support.factories import ACTOR, error_of, make_api
from tests.support.feeds import FLEX, WINDOWS, import_feed, stop_times


def test_a_booking_is_made_announced_and_cancelled(api, timetable):
    booking = book(api, passengers=2)

    assert booking.items() >= {**RIDE, "status": "confirmed", "version": 1, "sms_status": "no_gateway"}.items()
    assert (booking["departure_at"], booking["arrival_at"]) == (
        "2027-03-02T10:00:00+01:00",
        "2027-03-02T10:10:00+01:00",
    )
    assert api.get(f"bookings/{booking['id']}").json() == booking
    assert availability(api)["seats"] == 6

    cancelled, again = (api.post(f"bookings/{booking['id']}/cancel").json() for _ in range(2))

    assert (cancelled["status"], cancelled["version"], again) == ("cancelled", 2, cancelled)
    assert availability(api)["seats"] == 8
    assert events(api) == [("booking.created", booking), ("booking.cancelled", cancelled)]


@pytest.mark.parametrize(
    ("fields", "field", "cause"),
    [
        ({"trip": "none"}, "trip", "no such trip"),
        ({"trip": "town", "from_stop": "D", "to_stop": "A"}, "trip", "cannot be booked"),
        ({"date": "2027-03-06"}, "date", "does not run"),
        ({"date": "2027-02-26"}, "date", "too little notice"),
        ({"from_stop": "D"}, "from_stop", "does not serve"),
        ({"to_stop": "none"}, "to_stop", "does not serve"),
        ({"from_stop": "C", "to_stop": "A"}, "to_stop", "wrong order"),
        ({"to_stop": "A"}, "to_stop", "where it starts"),
        ({"pickup_time": "11:00"}, "pickup_time", "10:00"),
        ({"pickup_time": "2027-03-02T10:00:00"}, "pickup_time", "offset"),
        ({"pickup_time": ["10:00"]}, "pickup_time", "18:30"),
        ({"phone": "12345"}, "phone", "not a valid"),
        ({"phone": "0900 1234567"}, "phone", "not a valid"),
        ({"phone": "0151 1234 5678 abends"}, "phone", "not a valid"),
        ({"passengers": 0}, "passengers", "greater than"),
        ({"wheelchairs": 2}, "wheelchairs", "among the passengers"),
        ({"seats": 2}, "seats", "Unknown field"),
    ],
)
def test_a_refusal_names_its_cause(api, timetable, fields, field, cause):
    named, message = refused_for(try_booking(api, **fields))

    assert (named, cause in message) == (field, True), message
    assert api.get("bookings").json()["data"] == events(api) == []


def test_nobody_boards_or_alights_where_the_feed_forbids_it(city, api):
    rows = ["10:00,,A,0,0", "10:10,,B,1,1", "10:20,,C,0,0"]
    import_feed(city, **stop_times(*rows, columns="pickup_type,drop_off_type"))

    assert "takes on no" in refused_for(try_booking(api, from_stop="B"))[1]
    assert "sets down no" in refused_for(try_booking(api, to_stop="B"))[1]


def test_booking_closes_an_hour_ahead_and_cancelling_at_departure(clock, api, timetable):
    clock.move_to(datetime(2027, 3, 2, 7, 59, tzinfo=UTC))
    first, second = book(api), book(api)
    assert availability(api)["bookable_until"] == "2027-03-02T09:00:00+01:00"

    clock.move_to(datetime(2027, 3, 2, 8, 1, tzinfo=UTC))
    assert "closed on 2027-03-02 at 09:00" in refused_for(try_booking(api))[1]
    assert api.post(f"bookings/{first['id']}/cancel").status_code == 200

    clock.move_to(datetime(2027, 3, 2, 9, 0, tzinfo=UTC))
    assert error_of(api.post(f"bookings/{second['id']}/cancel")) == (409, "CONFLICT")
    assert api.post(f"bookings/{first['id']}/cancel").status_code == 200


RULES = (
    "booking_rule_id,booking_type,prior_notice_duration_min,prior_notice_duration_max,prior_notice_last_day,"
    "prior_notice_last_time,prior_notice_start_day,prior_notice_start_time,prior_notice_service_id\n"
)


@pytest.mark.parametrize(
    ("rule", "opens", "closes"),
    [
        ("0", None, "08T10:00"),
        ("1,30,120", "08T08:00", "08T09:30"),
        ("2,,,1,17:00:00,3,08:00:00", "05T08:00", "07T17:00"),
        ("2,,,1,17:00:00,3,08:00:00,week", "03T08:00", "05T17:00"),
    ],
)
def test_notice_comes_from_the_feeds_rule_unless_the_city_sets_it(in_city, api, rule, opens, closes):
    trip = stop_times("10:00,,A,rule", "10:10,,C,", columns="pickup_booking_rule_id")
    import_feed(in_city, booking_rules=f"{RULES}rule,{rule}\n", **trip)

    free = availability(api, date="2027-03-08")  # a Monday

    assert free["bookable_from"] == (opens and f"2027-03-{opens}:00+01:00")
    assert free["bookable_until"] == f"2027-03-{closes}:00+01:00"
    assert try_booking(api, date="2027-03-08").status_code == (400 if opens else 201)
    fleet.change_line_settings(Line.objects.get(code="R"), notice_minutes=5, actor=ACTOR)
    assert availability(api, date="2027-03-08")["bookable_until"] == "2027-03-08T09:55:00+01:00"


def test_of_30_parallel_bookings_for_8_seats_8_succeed(transactional_db, api, timetable):
    def attempt(_):
        try:
            return try_booking(api).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(30) as pool:
        assert Counter(pool.map(attempt, range(30))) == {201: 8, 409: 22}


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(["AB", "AC", "AD", "BC", "BD", "CD"]), st.integers(1, 6)), max_size=7))
def test_seats_count_per_leg(city, api, wishes):
    with transaction.atomic():
        import_feed(city, **stop_times("10:00,,A", "10:00,,B", "10:00,10:05,C", "10:10,,D"))
        taken = Counter()
        for (origin, destination), passengers in wishes:
            legs = range(ord(origin), ord(destination))
            free = 8 - max(taken[leg] for leg in legs)
            assert availability(api, from_stop=origin, to_stop=destination)["seats"] == free
            response = try_booking(api, from_stop=origin, to_stop=destination, passengers=passengers)
            assert response.status_code == (201 if passengers <= free else 409)
            taken.update(dict.fromkeys(legs, passengers if passengers <= free else 0))
        transaction.set_rollback(True)


def test_wheelchair_places_are_counted_apart(in_city, api, timetable):
    assert error_of(try_booking(api, wheelchairs=1)) == (409, "CONFLICT")
    bus = fleet.add_vehicle(name="Bus", seats=6, wheelchair_places=1, actor=ACTOR)
    fleet.change_line_settings(Line.objects.get(code="R"), vehicle=bus, seats=4, actor=ACTOR)

    book(api, passengers=2, wheelchairs=1)

    assert (availability(api)["seats"], availability(api)["wheelchair_places"]) == (3, 0)
    assert error_of(try_booking(api, wheelchairs=1)) == (409, "CONFLICT")


@pytest.mark.parametrize("phone", ["0151 1234 5678", "+49 (0)151-12345678", "004915112345678", "0151/12345678"])
def test_one_number_however_it_is_written(trusted, timetable, phone):
    assert book(trusted, phone=phone)["phone"] == PHONE


@pytest.mark.parametrize(
    "rows", [FLEX["stop_times"], f"trip_id,stop_id,stop_sequence,{WINDOWS}\nout,area,1,18:00:00,22:00:00\n"]
)
def test_in_a_window_the_passenger_chooses_the_time(city, api, rows):
    import_feed(city, **FLEX | {"stop_times": rows})

    assert refused_for(try_booking(api))[0] == "pickup_time"
    assert "18:00–22:00" in refused_for(try_booking(api, pickup_time="17:59"))[1]
    assert refused_for(try_booking(api, pickup_time="19:00", to_stop="A"))[0] == "to_stop"
    booking = book(api, from_stop="C", to_stop="A", pickup_time="2027-03-02T18:00:00Z", passengers=8)

    assert (booking["departure_at"], booking["arrival_at"]) == ("2027-03-02T19:00:00+01:00", None)
    assert [availability(api, pickup_time=at)["seats"] for at in ("18:29", "18:45", "19:29", "19:31")] == [8, 0, 0, 8]
    assert availability(api)["bookable_until"] == "2027-03-02T21:00:00+01:00"


def test_a_ride_across_midnight_holds_its_seats_on_both_service_days(city, api):
    import_feed(city, **FLEX | {"stop_times": FLEX["stop_times"].replace("18:00:00,22:00:00", "0:00:00,24:00:00")})

    book(api, pickup_time="23:50", passengers=5)
    book(api, date="2027-03-03", pickup_time="00:05", passengers=2)

    assert availability(api, pickup_time="23:55")["seats"] == 1
    assert [availability(api, date="2027-03-03", pickup_time=at)["seats"] for at in ("0:10", "0:25")] == [1, 6]


def test_each_run_of_a_repeating_trip_has_its_own_seats(city, api):
    import_feed(city, frequencies="trip_id,start_time,end_time,headway_secs\nout,06:00:00,07:00:00,300\n")

    assert "every 5 minutes from 06:10 to 07:05" in refused_for(try_booking(api, from_stop="B"))[1]
    assert refused_for(try_booking(api, pickup_time="07:00"))[0] == "pickup_time"
    assert book(api, pickup_time="06:05", passengers=8)["arrival_at"] == "2027-03-02T06:15:00+01:00"
    assert [availability(api, pickup_time=at)["seats"] for at in ("06:00", "06:05", "06:10")] == [8, 0, 8]


def test_the_windows_of_a_repeating_trip_move_with_each_run(city, api):
    trip = stop_times("0:00,,A,,", ",,B,0:05,0:15", "0:30,,C,,", columns=WINDOWS)
    import_feed(city, frequencies="trip_id,start_time,end_time,headway_secs\nout,22:00:00,25:00:00,3600\n", **trip)

    for pickup in (None, "00:10", "23:16"):
        refusal = refused_for(try_booking(api, from_stop="B", pickup_time=pickup))
        assert "every 60 minutes from 22:05–22:15 to 24:05–24:15" in refusal[1]
    assert book(api, from_stop="B", pickup_time="24:10", passengers=8)["arrival_at"] == "2027-03-03T00:30:00+01:00"
    assert [availability(api, pickup_time=at)["seats"] for at in ("23:00", "24:00")] == [8, 0]


def test_frequencies_without_a_departure_are_named_at_import_and_at_booking(city, api):
    report = import_feed(city, frequencies="trip_id,start_time,end_time,headway_secs\n" + "out,22:00,01:00,600\n" * 2)

    assert "give no departure: out" in report["warnings"][0]
    assert len(api.get("trips/out").json()["frequencies"]) == 1
    assert refused_for(try_booking(api)) == ("trip", "The timetable gives this trip no departure.")


def test_on_a_loop_the_shortest_ride_is_meant_unless_a_time_is_given(city, api):
    import_feed(city, **stop_times("10:00,,A", "10:10,,B", "10:20,,A", "10:30,,C"))

    assert book(api)["departure_at"] == "2027-03-02T10:20:00+01:00"
    assert book(api, pickup_time="10:00")["departure_at"] == "2027-03-02T10:00:00+01:00"


def test_modes_and_cities_are_apart_and_an_application_cancels_only_its_own(city, other_city, api, trusted, timetable):
    tester = make_api(city, "read:bookings", "write:bookings", livemode=False)
    stranger = make_api(other_city, "read:bookings", "write:bookings")
    test_booking, live = book(tester, passengers=8), book(api, passengers=8)

    assert (test_booking["livemode"], tester.get("bookings").json()["data"]) == (False, [test_booking])
    assert trusted.get(f"bookings/{live['id']}").status_code == 200
    for outsider in (tester, stranger):
        assert error_of(outsider.get(f"bookings/{live['id']}")) == (404, "NOT_FOUND")
    for outsider in (tester, stranger, trusted):
        assert error_of(outsider.post(f"bookings/{live['id']}/cancel")) == (404, "NOT_FOUND")


def test_bookings_are_filtered(clock, api, timetable):
    first, second = book(api)["id"], book(api, date="2027-03-03")["id"]
    clock.shift(600)
    api.post(f"bookings/{first}/cancel")

    def found(**query):
        return [booking["id"] for booking in api.get("bookings", **query).json()["data"]]

    assert found() == [second, first]
    assert found(date="2027-03-03") == found(status="confirmed") == [second]
    assert found(updated_since="2027-03-01T07:05:00Z") == [first]
    assert refused_for(api.get("bookings", updated_since="yesterday"))[0] == "updated_since"
    assert "%2B" in refused_for(api.get("bookings", updated_since="2027-03-01T08:05:00 01:00"))[1]


def test_a_booking_and_its_event_roll_back_together(in_city, api, timetable):
    with transaction.atomic():
        book(api)
        transaction.set_rollback(True)

    assert (Booking.objects.count(), events(api)) == (0, [])
