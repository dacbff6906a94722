"""The desk: booking, cancelling, the day's list and passengers' requests."""

import csv
import html
import io
import re

import pytest

from project.transit.admin.bookings import BookingAdmin
from project.transit.bookings.privacy import find_passenger, privacy_settings
from project.transit.models import Booking
from tenants.admin.display import admin_url
from tenants.models import AuditEntry
from tests.project.transit.conftest import NAME, PHONE, book, events, try_booking
from tests.project.transit.timetables import running
from tests.support.admin import hidden_fields, text_of
from tests.support.factories import make_api
from tests.support.feeds import FLEX, import_feed, trips_at, without_the_trip

pytestmark = pytest.mark.usefixtures("clock", "in_city")

BOOKINGS = "/admin/transit/booking/"
FREQUENT = {"frequencies": "trip_id,start_time,end_time,headway_secs\nout,06:00:00,20:00:00,3600\n"}


def offers(client, **journey):
    page = client.get(f"{BOOKINGS}find/", {"date": "2027-03-02", "from_stop": "A", "to_stop": "C", **journey})
    return [html.unescape(url) for url in re.findall(r'href="([^"]+/booking/add/[^"]+)"', page.text)]


@pytest.mark.parametrize(("feed", "departure"), [({}, "10:00"), (FLEX, "19:00"), (FREQUENT, "19:00")])
def test_the_desk_finds_a_ride_books_it_and_cancels_it(city, administrator, api, feed, departure):
    import_feed(city, **feed)
    (url,) = offers(administrator)
    form = {"phone": "0151 1234 5678", "passengers": 2, "wheelchairs": 0, "pickup_time": "19:00"}

    assert "too full" in administrator.post(url, form | {"passengers": 9}).text
    assert "not a valid mobile" in administrator.post(url, form | {"phone": "0151"}).text
    assert "no SMS gateway is set up" in administrator.post(url, form, follow=True).text
    administrator.post(admin_url(Booking.objects.get(), "cancel"))

    assert [name for name, _data in events(api)] == ["booking.created", "booking.cancelled"]
    assert events(api)[0][1]["departure_at"] == f"2027-03-02T{departure}:00+01:00"


@pytest.mark.parametrize(
    "journey", [{"from_stop": "C", "to_stop": "A"}, {"date": "2027-02-26"}, {"date": "0001-01-01"}]
)
def test_no_ride_is_offered_that_cannot_be_booked(administrator, timetable, journey):
    assert offers(administrator, **journey) == []


def test_the_day_list_has_the_live_bookings_and_shows_viewers_no_passenger(city, administrator, viewer, api, timetable):
    book(api, passengers=2)
    book(api, name="Second", from_stop="B")
    book(api, name="Later", date="2027-03-03")
    book(make_api(city, "write:bookings", livemode=False), name="Trial")
    api.post(f"bookings/{book(api, name='Gone')['id']}/cancel")

    full, reduced = (client.get(f"{BOOKINGS}day/?date=2027-03-02").text for client in (administrator, viewer))

    assert re.findall(f"{NAME}|Second|Later|Trial|Gone", full) == [NAME, "Second"]
    assert ("3 passengers" in reduced, NAME in reduced, PHONE[6:] in reduced) == (True, False, False)


def test_a_long_day_is_paged_by_trips_and_can_be_shown_whole(city, administrator, api, monkeypatch):
    monkeypatch.setattr("project.transit.admin.day_list.BOOKINGS_PER_PAGE", 2)
    import_feed(city, **trips_at(c=0, b=10, a=20))
    for n, trip in enumerate("abcb"):
        book(api, trip=trip, name=f"Guest {n}")

    def shown(query):
        text = administrator.get(f"{BOOKINGS}day/?date=2027-03-02&{query}").text
        return "".join(re.findall(r"Guest (\d)", text)), re.findall(r"page \d of \d", text)

    assert shown("") == shown("page=junk") == ("213", ["page 1 of 2"])
    assert shown("page=2") == ("0", ["page 2 of 2"])
    assert shown("whole") == ("2130", [])


def test_a_flagged_booking_leaves_the_overview_once_it_is_dealt_with(city, administrator, api, timetable):
    book(api)
    import_feed(city, **without_the_trip())
    assert NAME in administrator.get(f"{BOOKINGS}?show=flagged").text

    administrator.post(admin_url(Booking.objects.get(), "handled"))
    import_feed(city, **without_the_trip())

    assert "affects 1 booking" not in administrator.get("/admin/").text


def test_a_number_is_looked_up_exported_and_erased(administrator, api, trusted, timetable):
    book(api, name="=1+1")
    trusted.get("bookings")

    page = administrator.post(f"{BOOKINGS}lookup/", {"phone": "0151/12345678"}, follow=True)
    assert "Dispatch (API)" in page.text
    assert PHONE[3:] not in str(page.redirect_chain)

    export = administrator.post(admin_url(Booking.objects.get(), "export")).content.decode("utf-8-sig")
    (row,) = csv.DictReader(io.StringIO(export), delimiter=";")
    assert [row[name] for name in ("Name", "Phone", "Number given to")] == ["'=1+1", f"'{PHONE}", "Dispatch"]

    administrator.post(admin_url(Booking.objects.get(), "erase"))
    assert "Nothing is stored" in administrator.post(f"{BOOKINGS}lookup/", {"phone": PHONE}).text
    assert AuditEntry.objects.filter(action__in=["passenger.exported", "passenger.erased"]).count() == 2


def test_the_city_sets_how_long_it_keeps_passengers_data(administrator):
    for days in (7, 0):
        administrator.post(f"{BOOKINGS}retention/", {"retention_days": days})

    assert privacy_settings().retention_days == 7


def test_the_day_list_does_not_count_those_who_are_not_travelling(city, administrator, api):
    import_feed(city, **running(a="08:00", b="09:00", c="09:00", d="12:00"))
    for trip, passengers in zip("abcd", (2, 5, 6, 3), strict=True):
        book(api, trip=trip, passengers=passengers)
    import_feed(city, **running(b="09:00", d="12:30"))

    dropped, full, moved = text_of(administrator.get(f"{BOOKINGS}day/?date=2027-03-02")).split("R1, ")[1:]

    assert dropped.startswith("08:00 Does not run · Trip a Booked, but not travelling")
    assert re.match("09:00 · 5 passengers.*not travelling.*has no room", full)
    assert re.match("12:30 · 3 passengers.*12:30 instead of 12:00. The passenger does not know yet", moved)


def test_the_day_list_names_the_weekday_of_a_pickup_after_midnight(city, administrator, api):
    import_feed(city, **running(a="23:30", b="24:30"))
    book(api, trip="a"), book(api, trip="b")

    page = text_of(administrator.get(f"{BOOKINGS}day/?date=2027-03-02"))

    assert ("23:30 Bahnhof" in page, "00:30 Wednesday Bahnhof" in page) == (True, True)


def found(client, text, **query):
    return [booking.name for booking in client.get(BOOKINGS, {"q": text, **query}).context["cl"].result_list]


def test_bookings_are_searched_by_name_or_id(administrator, viewer, api, timetable):
    first = book(api, name="Özlem Groß")["id"]
    book(api, name="Ada Ade")

    for text in ("özlem", " GROSS  özl ", first, first.upper(), first[4:]):
        assert found(administrator, text) == ["Özlem Groß"]
    assert found(administrator, "ade") == ["Ada Ade"]
    assert found(administrator, "bkg_x") == found(viewer, "özlem") == []
    assert len(found(viewer, first)) == 1


def test_a_search_by_name_has_pages(administrator, api, timetable, monkeypatch):
    monkeypatch.setattr(BookingAdmin, "list_per_page", 1)
    for day in (2, 3, 4):
        book(api, name=f"Guest {day}", date=f"2027-03-0{day}")

    assert [found(administrator, "guest", p=page) for page in (1, 2, 3)] == [["Guest 4"], ["Guest 3"], ["Guest 2"]]


def test_a_booking_is_corrected_within_the_free_places(administrator, api, trusted, timetable):
    book(api, passengers=3), book(api, passengers=3)
    url = admin_url(Booking.objects.earliest("pk"), "correct")
    form = {"name": "Erika Musterfrau", "phone": "0171 7654321", "passengers": 5, "wheelchairs": 0}

    assert "Free on this ride: seats 5" in administrator.post(url, form | {"passengers": 6}).text
    assert "no place for a wheelchair" in administrator.post(url, form | {"wheelchairs": 1}).text
    administrator.post(url, form)

    created, _other, corrected = (data for _type, data in events(trusted))
    assert (corrected["passengers"], corrected["phone"], corrected["version"]) == (5, "+491717654321", 2)
    assert not created.get("phone")
    assert find_passenger("0171 7654321").name == "Erika Musterfrau"
    entry = AuditEntry.objects.get(action="booking.corrected")
    assert entry.after == {"name": "***", "phone": "***", "passengers": 5}


def test_a_wheelchair_is_refused_for_what_it_is_where_the_line_has_no_such_place(api, timetable):
    refusal = try_booking(api, wheelchairs=1)

    assert (refusal.status_code, refusal.json()["error"]["message"]) == (
        409,
        "This ride has no place for a wheelchair.",
    )


def test_a_second_click_on_the_export_gives_the_file_again(administrator, api, timetable):
    book(api)
    url = admin_url(Booking.objects.get(), "export")
    form = hidden_fields(administrator.get(url))

    first, second = (administrator.post(url, form) for _ in range(2))

    assert NAME in second.text
    assert second.content == first.content
