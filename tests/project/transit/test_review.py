from project.transit.bookings.review import review_all_cities
from project.transit.gtfs.importer import read_feed
from project.transit.timetable.switching import switch_to
from tests.project.transit.conftest import availability, book, events
from tests.support.factories import ACTOR
from tests.support.feeds import feed_files, import_feed, renamed_trip, stop_times, zipped

WITHOUT_THE_TRIP = renamed_trip("other")


def test_t11_a_booking_whose_trip_is_dropped_stays_and_is_flagged(city, api, timetable, administrator):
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


def test_a_worker_catches_up_if_the_importing_process_dies_after_the_switch(in_city, api, timetable):
    book(api)
    draft, _report = read_feed(zipped(feed_files(**WITHOUT_THE_TRIP)))
    switch_to(draft, "feed.zip", actor=ACTOR)

    review_all_cities()

    assert events(api)[-1][1]["flag"] == "not_served"
