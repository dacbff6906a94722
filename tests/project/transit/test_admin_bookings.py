"""The desk: booking, cancelling, the day's list and passengers' requests."""

import csv
import html
import io
import re

import pytest

from project.transit.bookings.privacy import privacy_settings
from project.transit.models import Booking
from tenants.admin.display import admin_url
from tenants.models import AuditEntry
from tests.project.transit.conftest import NAME, PHONE, book, events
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
    monkeypatch.setattr("project.transit.admin.booking_pages.BOOKINGS_PER_PAGE", 2)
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
