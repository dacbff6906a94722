"""Pages that can affect bookings name them first, or say so afterwards."""

import pytest

from project.transit import fleet
from project.transit.gtfs import uploads
from project.transit.models import FeedUpload, Line, Trip
from project.transit.timetable.versions import current_timetable
from tenants.admin.display import admin_url
from tests.project.transit.conftest import book
from tests.project.transit.timetables import fill, rides, running
from tests.support.admin import hidden_fields, text_of
from tests.support.factories import ACTOR
from tests.support.feeds import FEED, feed_files, import_feed, zipped

pytestmark = pytest.mark.usefixtures("clock", "in_city")


def upload(**files):
    made = uploads.upload_feed("next.zip", zipped(feed_files(**files)), actor=ACTOR)
    uploads.read_uploads()
    return FeedUpload.objects.get(pk=made.pk)


def flags(api):
    return [flag for *_ride, flag in rides(api)]


def line():
    return Line.objects.get(timetable=current_timetable(), code="R")


@pytest.fixture
def vehicle(api, timetable):
    """Full, with a wheelchair and then three groups of four."""
    vehicle = fleet.add_vehicle(name="Big", seats=12, wheelchair_places=1, actor=ACTOR)
    fleet.change_line_settings(line(), vehicle=vehicle, actor=ACTOR)
    book(api, wheelchairs=1)
    for _ in range(3):
        book(api, passengers=4)
    return vehicle


def test_the_preview_counts_those_who_would_find_no_room(city, administrator, api):
    import_feed(city, **running(T1="08:00", T2="09:00", T3="09:00"))
    fill(api, "T1", "T2", "T3")
    waiting = upload(**running(T1="07:00", T2="08:00", T3="09:00"))

    preview = text_of(administrator.get(admin_url(waiting)))
    form = hidden_fields(administrator.get(admin_url(waiting, "apply")))
    answer = text_of(administrator.post(admin_url(waiting, "apply"), form, follow=True))

    assert "2 bookings are affected" in preview
    assert preview.count("The ride has no room") == flags(api).count("no_seat") == 2
    assert "This affects 2 bookings" in answer


def test_a_booking_made_after_the_preview_is_named_before_the_timetable_is_used(city, administrator, api, timetable):
    waiting = upload(**running(out="11:00"))
    preview = administrator.get(admin_url(waiting, "apply"))
    assert "No booking is affected" in preview.text
    book(api)

    answer = administrator.post(admin_url(waiting, "apply"), hidden_fields(preview))

    assert ("leaves at 11:00 instead of 10:00" in text_of(answer), flags(api)) == (True, [None])
    administrator.post(admin_url(waiting, "apply"), hidden_fields(answer))
    assert flags(api) == ["rescheduled"]


def test_removing_a_vehicle_names_the_wheelchair_and_the_surplus_first(administrator, api, vehicle):
    question = administrator.get(admin_url(vehicle, "remove"))
    assert ("2 bookings are affected" in question.text, flags(api)) == (True, 4 * [None])

    administrator.post(admin_url(vehicle, "remove"), hidden_fields(question))

    assert flags(api) == ["no_seat", None, None, "no_seat"]


@pytest.mark.parametrize("through", ["the vehicle", "another vehicle", "the line's seats"])
def test_fewer_seats_are_saved_only_once_the_bookings_were_named(administrator, api, vehicle, through):
    small = fleet.add_vehicle(name="Small", seats=8, wheelchair_places=1, actor=ACTOR)
    url, entered = {
        "the vehicle": (admin_url(vehicle, "edit"), {"name": "Big", "seats": 8, "wheelchair_places": 1}),
        "another vehicle": (admin_url(line(), "settings"), {"vehicle": small.pk}),
        "the line's seats": (admin_url(line(), "settings"), {"vehicle": vehicle.pk, "seats": 8}),
    }[through]

    question = administrator.post(url, hidden_fields(administrator.get(url)) | entered)
    assert ("1 booking is affected" in question.text, flags(api)) == (True, 4 * [None])
    administrator.post(url, hidden_fields(question) | entered)

    assert flags(api) == [None, None, None, "no_seat"]


def test_a_larger_vehicle_gives_the_seats_back(api, vehicle):
    for seats in (4, 12):
        fleet.change_vehicle(vehicle, seats=seats, actor=ACTOR)

    assert flags(api) == 4 * [None]


def test_bookings_follow_a_renumbered_line_once_it_is_made_bookable(city, api, timetable):
    book(api)
    files = running("new", x="10:00")
    import_feed(city, **files | {"routes": files["routes"].replace(",715", ",3")})
    assert flags(api) == ["not_served"]

    fleet.change_line_settings(Line.objects.get(code="new"), bookable=True, actor=ACTOR)

    assert rides(api) == [("x", "10:00", None)]


def test_changing_the_timetable_by_hand_says_that_it_flagged_bookings(administrator, api, timetable):
    book(api)

    def remove(code):
        return administrator.post(admin_url(Trip.objects.get(code=code), "remove"), follow=True).text

    assert "now flagged" not in remove("town")
    assert "This affects 1 booking, which is now flagged" in remove("out")


@pytest.mark.parametrize(
    ("files", "is_named"),
    [
        ({}, False),
        (running(x="07:00"), False),
        ({"routes": FEED["routes"].replace("R1,Rufbus", "X9,Flughafen")}, True),
        ({"stops": FEED["stops"].replace(",50.1", " West,50.1")}, True),
    ],
    ids=["the same", "other trips", "another name", "other stops"],
)
def test_the_preview_names_a_line_that_would_inherit_another_lines_settings(administrator, vehicle, files, is_named):
    assert ("that line’s booking settings" in administrator.get(admin_url(upload(**files))).text) == is_named


def test_so_it_does_when_the_line_has_been_gone_for_a_while(city, administrator, vehicle):
    import_feed(city, **running("other", x="10:00"))

    assert "has the id R of an earlier line" in administrator.get(admin_url(upload())).text
