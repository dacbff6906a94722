"""From the review list to the passenger's phone."""

import pytest
from django.utils import timezone

from project.transit.bookings import privacy, sms
from project.transit.models import Booking, QueuedSms
from tenants.admin.display import admin_url
from tenants.cities import update_city
from tests.project.transit.conftest import book, events
from tests.project.transit.timetables import rides, running
from tests.support.admin import attention_of, hidden_fields, text_of
from tests.support.factories import ACTOR
from tests.support.feeds import FEED, import_feed
from tests.support.receiver import answer

pytestmark = pytest.mark.usefixtures("clock", "in_city")

RIDE = "Linie R1, 02.03.2027 um {} Uhr, von Bahnhof nach Mühle."


def review_list():
    return admin_url(Booking.objects.first()).rsplit("/", 3)[0] + "/?show=flagged"


def sent(gateway):
    """Since it was last asked."""
    sms.send_queued_sms()
    texts = [request.json["message"].removeprefix("Astadt: ") for request in gateway.requests]
    gateway.requests.clear()
    return texts


def send_to(client, bookings, **more):
    ticked = {"action": "send_news", "index": 0, "_selected_action": [booking.pk for booking in bookings], **more}
    return text_of(client.post(review_list(), ticked, follow=True))


@pytest.fixture
def moved(city, api, gateway):
    import_feed(city, **running(a="09:20"))
    book(api, trip="a")
    sent(gateway)
    import_feed(city, **running(a="10:20"))
    return Booking.objects.get()


def test_an_sms_about_the_new_time_updates_the_promise(administrator, api, gateway, moved):
    text = f"Ihre Fahrt vom 02.03.2027 um 09:20 Uhr hat eine neue Zeit. {RIDE.format('10:20')}"
    assert text in text_of(administrator.get(admin_url(moved, "sms")))

    for _ in range(2):
        administrator.post(admin_url(moved, "sms"))

    assert sent(gateway) == [text]
    told = events(api)[-1][1]
    assert (told["flag"], told["promised_departure_at"], told["version"]) == (None, told["departure_at"], 3)
    assert "affects" not in str(attention_of(administrator))


def test_each_ticked_passenger_hears_what_applies_to_them(city, administrator, api, gateway):
    import_feed(city, **running(a="08:00", b="09:00", c="09:00", d="12:00"))
    for n, trip in enumerate("abcdd"):
        book(api, trip=trip, passengers=1 if trip == "d" else 8, phone=f"+491511234567{n}")
    sent(gateway)
    import_feed(city, **running(b="09:00", d="13:00"))
    *ticked, erased, _unticked = Booking.objects.order_by("pk")
    privacy.erase_passenger(erased, actor=ACTOR)

    page = send_to(administrator, [*ticked, erased])

    assert "2 SMS are waiting" in page
    assert "1 booking got no SMS" in page
    assert sorted(sent(gateway)) == [
        f"Ihre Fahrt fällt leider aus. {RIDE.format('08:00')}",
        f"Leider haben wir auf Ihrer Fahrt keinen Platz mehr für Sie. {RIDE.format('09:00')}",
    ]
    assert Booking.objects.filter(needs_attention=True).count() == 2

    import_feed(city, **running(a="08:00", b="09:00", d="13:00"))
    send_to(administrator, [erased], select_across=1)

    assert f"Wir können Sie doch mitnehmen. {RIDE.format('08:00')}" in sent(gateway)
    assert rides(api)[0] == ("a", "08:00", None)


def test_an_sms_that_waits_keeps_the_time_that_was_promised_with_it(city, administrator, gateway, moved):
    send_to(administrator, [moved])
    import_feed(city, **running(a="11:20"))

    assert sent(gateway)[0].endswith(RIDE.format("10:20"))
    assert "leaves at 11:20 instead of 10:20" in text_of(administrator.get(review_list()))


def test_a_ride_that_has_already_left_is_not_announced_as_the_new_one(city, administrator, api, gateway):
    import_feed(city, **running(a="11:00"))
    book(api, trip="a", date="2027-03-01")
    import_feed(city, **running(a="07:00"))

    send_to(administrator, Booking.objects.all())

    assert sent(gateway)[-1].startswith("Ihre Fahrt fällt leider aus. Linie R1, 01.03.2027 um 11:00")


def test_a_cancellation_names_the_time_that_the_passenger_knows(administrator, gateway, moved):
    for page in ("change", "cancel"):
        assert "leaves at 10:20 instead of 09:20" in text_of(administrator.get(admin_url(moved, page)))

    administrator.post(admin_url(moved, "cancel"))

    assert sent(gateway) == [f"Ihre Fahrt ist storniert. {RIDE.format('09:20')}"]


def test_without_a_gateway_no_sms_is_offered_and_the_promise_stays(administrator, moved, settings):
    settings.STADTTOR_SMS_URL = ""

    administrator.post(admin_url(moved, "sms"))
    send_to(administrator, [moved])

    assert "SMS about the change" not in administrator.get(review_list()).text
    assert Booking.objects.get().needs_attention


def test_a_change_during_the_phone_call_is_not_marked_as_told(city, administrator, moved):
    form = hidden_fields(administrator.get(admin_url(moved, "handled")))
    import_feed(city, **running(a="10:40"))

    page = administrator.post(admin_url(moved, "handled"), form)

    assert "leaves at 10:40 instead of 09:20" in text_of(page)
    assert Booking.objects.get().needs_attention
    administrator.post(admin_url(moved, "handled"), hidden_fields(page))
    assert not Booking.objects.get().needs_attention


def test_cancelling_an_erased_passengers_booking_leaves_no_warning(administrator, gateway, moved):
    privacy.erase_passenger(moved, actor=ACTOR)

    administrator.post(admin_url(moved, "cancel"))

    assert (sent(gateway), Booking.objects.get().sms_status) == ([], "no_number")
    assert "SMS" not in str(attention_of(administrator))


def test_a_corrected_number_gets_the_confirmation(administrator, gateway, moved):
    administrator.post(admin_url(moved, "correct"), {"phone": "0171 7654321", "passengers": 1, "wheelchairs": 0})

    sms.send_queued_sms()

    (request,) = gateway.requests
    assert request.path.endswith("491717654321")
    assert request.json["message"] == f"Astadt: Ihre Fahrt ist gebucht. {RIDE.format('09:20')}"


def test_the_desk_and_the_sms_name_the_same_hour_for_a_feed_in_another_time_zone(city, administrator, api, gateway):
    lisbon = FEED["agency"].replace("Europe/Berlin", "Europe/Lisbon")
    import_feed(city, **running(a="09:20"), agency=lisbon)
    assert book(api, trip="a")["departure_at"] == "2027-03-02T09:20:00+00:00"
    import_feed(city, **running(a="09:50"), agency=lisbon)
    booking = Booking.objects.get()

    for page in ("change", "sms", "cancel"):
        shown = text_of(administrator.get(admin_url(booking, page)))
        assert ("10:20" in shown, "10:50" in shown, "09:20" in shown, "09:50" in shown) == (True, True, False, False)
    send_to(administrator, [booking])

    assert sent(gateway) == [
        f"Ihre Fahrt ist gebucht. {RIDE.format('10:20')}",
        f"Ihre Fahrt vom 02.03.2027 um 10:20 Uhr hat eine neue Zeit. {RIDE.format('10:50')}",
    ]


def test_the_desk_of_a_city_in_djangos_default_zone_keeps_to_that_zone(city, administrator, api, settings):
    update_city(city, timezone=settings.TIME_ZONE, actor=ACTOR)
    import_feed(city, **running(a="09:20"))
    assert book(api, trip="a")["departure_at"] == "2027-03-02T09:20:00+01:00"
    import_feed(city, **running(a="09:50"))

    shown = text_of(administrator.get(admin_url(Booking.objects.get())))

    assert ("08:20" in shown, "08:50" in shown, "09:20" in shown, "09:50" in shown) == (True, True, False, False)


def test_no_page_says_that_the_passenger_was_told_unless_the_sms_went_out(city, administrator, gateway, moved):
    def pages():
        urls = admin_url(moved), "/admin/transit/booking/day/?date=2027-03-02"
        return [text_of(administrator.get(url)) for url in urls]

    import_feed(city, **running(b="15:00"))
    gateway.behaviour = answer(500)
    send_to(administrator, [moved])
    assert "has been told" not in pages()[0]

    QueuedSms.objects.update(created_at=timezone.now() - 2 * sms.PATIENCE)
    sms.send_queued_sms()

    assert "has been told" not in pages()[0]
    assert all("The last SMS could not be sent" in page for page in pages())


def test_an_erasure_while_an_sms_waits_leaves_no_warning(administrator, gateway, moved):
    administrator.post(admin_url(moved, "cancel"))
    privacy.erase_passenger(moved, actor=ACTOR)

    assert sent(gateway) == []
    assert "SMS" not in str(attention_of(administrator))
