import logging
from datetime import date, timedelta
from urllib.parse import unquote

import pytest

from project import environment
from project.transit.bookings import gateway as sms_gateway
from project.transit.bookings import sms
from project.transit.bookings.booking import correct
from project.transit.models import Booking
from project.transit.timetable.sample import install_sample
from tenants import stalls
from tenants.context import city_context
from tests.project.transit.conftest import PHONE, book
from tests.support.factories import ACTOR, make_api
from tests.support.feeds import import_feed
from tests.support.processes import wait_for
from tests.support.receiver import answer


def sms_status(api, booking):
    return api.get(f"bookings/{booking['id']}").json()["sms_status"]


def test_the_confirmation_and_the_cancellation_go_out_in_german_and_in_order(clock, api, timetable, gateway, caplog):
    caplog.set_level(logging.INFO)
    gateway.script = [answer(500, f"cannot reach {PHONE}".encode())]
    booking = book(api)
    api.post(f"bookings/{booking['id']}/cancel")

    sms.send_queued_sms()
    assert (len(gateway.requests), sms_status(api, booking)) == (1, "pending")
    for _ in range(2):
        clock.shift(sms.SHORTEST_WAIT)
        sms.send_queued_sms()

    ride = "Linie R1, 02.03.2027 um 10:00 Uhr, von Bahnhof nach Mühle."
    assert [request.json["message"] for request in gateway.requests[1:]] == [
        f"Astadt: Ihre Fahrt ist gebucht. {ride}",
        f"Astadt: Ihre Fahrt ist storniert. {ride}",
    ]
    assert {unquote(request.path) for request in gateway.requests} == {f"/sms/{PHONE}"}
    assert sms_status(api, booking) == "sent"
    assert booking["id"] in caplog.text
    assert PHONE[3:] not in caplog.text


def test_the_city_learns_of_an_sms_that_was_given_up(clock, api, timetable, gateway, request):
    gateway.behaviour = answer(500)
    booking = book(api, date="2027-03-09")

    for _ in range(2):
        sms.send_queued_sms()
        clock.shift(sms.PATIENCE)

    assert (len(gateway.requests), sms_status(api, booking)) == (1, "failed")
    assert "SMS for 1 booking could not be sent" in request.getfixturevalue("administrator").get("/admin/").text


def correct_number(city):
    with city_context(city):
        correct(Booking.objects.get(), name="", phone="+491717654321", passengers=1, wheelchairs=0, actor=ACTOR)


def test_a_number_that_is_corrected_while_its_sms_waits_gets_one_confirmation(clock, city, api, timetable, gateway):
    gateway.script = [answer(500)]
    booking = book(api)
    sms.send_queued_sms()

    correct_number(city)
    for _ in range(2):
        sms.send_queued_sms()
        clock.shift(sms.SHORTEST_WAIT)

    assert [unquote(request.path) for request in gateway.requests] == [f"/sms/{PHONE}", "/sms/+491717654321"]
    assert sms_status(api, booking) == "sent"


def test_an_sms_on_its_way_to_the_wrong_number_does_not_set_the_status(city, api, timetable, gateway, monkeypatch):
    def another_worker_sends_the_correction(*_message):
        monkeypatch.setattr(sms_gateway, "send", send)
        correct_number(city)
        sms.send_queued_sms()
        return sms_gateway.Outcome.UNKNOWN, "no answer"

    booking, send = book(api), sms_gateway.send
    monkeypatch.setattr(sms, "MAX_UNANSWERED", 1)
    monkeypatch.setattr(sms_gateway, "send", another_worker_sends_the_correction)
    sms.send_queued_sms()

    assert (len(gateway.requests), sms_status(api, booking)) == (1, "sent")


def test_a_test_booking_sends_none(city, timetable, gateway):
    tester = make_api(city, "write:bookings", livemode=False)
    cancelled = tester.post(f"bookings/{book(tester)['id']}/cancel").json()

    sms.send_queued_sms()

    assert (cancelled["sms_status"], gateway.requests) == ("test_mode", [])


def test_a_worker_that_starts_later_sends_it(city, processes, gateway, settings):
    with city_context(city):
        install_sample(actor=ACTOR)
    api = make_api(city, "write:bookings", "read:bookings")
    day = str(date.today() + timedelta(days=2))  # noqa: DTZ011
    booking = book(api, trip="R1-0900", date=day, from_stop="bahnhof", to_stop="waldbad")

    worker = processes.start("worker", "--workers", "1", STADTTOR_SMS_URL=settings.STADTTOR_SMS_URL)

    wait_for(lambda: sms_status(api, booking) == "sent")
    assert len(gateway.requests) == 1
    assert PHONE[3:] not in worker.log.read_text()


@pytest.mark.parametrize("url", ["json://127.0.0.1/sms", "nothing://{to}"])
def test_an_unusable_gateway_stops_start_up(url):
    with pytest.raises(ValueError, match="Apprise URL"):
        environment.sms_url(url)


def test_an_sms_is_stalled_when_nobody_tries_it_and_not_behind_a_refused_one(clock, api, timetable, gateway):
    def is_stalled():
        return "sms" in [work.name for work in stalls.stalled()]

    gateway.script = [answer(500)]
    api.post(f"bookings/{book(api)['id']}/cancel")
    clock.shift(timedelta(minutes=10))
    assert is_stalled()

    sms.send_queued_sms()
    clock.shift(timedelta(minutes=9))
    assert not is_stalled()


def test_cities_take_turns_at_the_gateway(api, timetable, other_city, gateway):
    import_feed(other_city)
    for one in [api] * 3 + [make_api(other_city, "write:bookings")] * 2:
        book(one)

    sms.send_queued_sms()

    senders = [request.json["message"].partition(":")[0] for request in gateway.requests]
    assert (len(senders), set(senders[:2]), set(senders[2:4])) == (5, *[{"Astadt", other_city.name}] * 2)
