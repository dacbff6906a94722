import logging
import re
from datetime import timedelta

import pytest
from django.db import connection

from apikeys.models import Disclosure
from project.transit.bookings import privacy, sms
from project.transit.models import Booking
from tenants.context import all_cities, city_context
from tenants.encryption import decrypt
from tests.project.transit.conftest import NAME, PHONE, RIDE, book, events, try_booking
from tests.support.factories import ACTOR, make_api
from tests.support.feeds import import_feed
from tests.support.receiver import Receiver, answer
from tests.support.webhooks import log_of, send_due, subscribe

PERSONAL = re.compile(f"{PHONE[3:]}|{NAME.split()[1]}")


def echo(handler):
    answer(200, handler.received.body)(handler)


def whole_database():
    with all_cities(), connection.cursor() as cursor:
        rows = []
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT * FROM "{table}"')
            rows += cursor.fetchall()
    return repr(rows)


def decrypted(text):
    return re.sub(r"gAAAA[\w=-]+", lambda token: decrypt(token[0]), text)


def test_without_the_scope_nothing_shows_a_number_or_a_name(transactional_db, city, api, trusted, timetable):
    with Receiver(echo) as plain, Receiver(echo) as personal:
        endpoints = {api: subscribe(api, plain.url), trusted: subscribe(trusted, personal.url)}
        body = {**RIDE, "phone": PHONE, "name": NAME}
        answers = [api.post("bookings", body, idempotency_key="once") for _ in range(2)]
        path = f"bookings/{answers[0].json()['id']}"
        answers += [api.get("bookings"), api.get(path), api.post(f"{path}/cancel"), api.get("events")]
        answers += [
            try_booking(api, **bad) for bad in ({"passengers": 9}, {"phone": f"{PHONE}0000"}, {"name": NAME * 20})
        ]
        send_due()

    assert [response.status_code for response in answers] == [201, 201, 200, 200, 200, 200, 409, 400, 400]
    seen = [response.text for response in answers] + [request.body.decode() for request in plain.requests]
    seen += [str(log_of(key, endpoint)) for key, endpoint in endpoints.items()]
    assert len(plain.requests) == 2
    assert not PERSONAL.search(str(seen))

    given = [trusted.get(path).text, trusted.get("events").text, *(r.body.decode() for r in personal.requests)]
    assert [PERSONAL.findall(text)[:1] for text in given] == [[PHONE[3:]]] * 4
    assert NAME not in str(given)
    with city_context(city):
        ways = Disclosure.objects.values_list("application__name", "channel")
        assert sorted(ways) == [("Dispatch", "api"), ("Dispatch", "feed"), ("Dispatch", "webhook")]


def test_a_replay_shows_what_the_caller_may_see_now(city, trusted, timetable):
    weaker = make_api(city, "write:bookings", application="Dispatch")

    first, replay = (key.post("bookings", {**RIDE, "phone": PHONE}, idempotency_key="k") for key in (trusted, weaker))

    assert first.json() == replay.json() | {"phone": PHONE}
    assert "phone" not in replay.json()


def test_after_erasure_neither_number_nor_name_is_anywhere(
    transactional_db, city, trusted, timetable, settings, caplog
):
    caplog.set_level(logging.INFO)
    with Receiver(echo) as receiver:
        settings.STADTTOR_SMS_URL = f"json://127.0.0.1:{receiver.port}/{{to}}"
        subscribe(trusted, receiver.url)
        first = trusted.post("bookings", {**RIDE, "phone": PHONE, "name": NAME}, idempotency_key="once").json()
        other = book(trusted, phone="0170 9876543", name="Somebody else")
        send_due()
        sms.send_queued_sms()
        book(make_api(city, "write:bookings", livemode=False), phone="0151 1234 5678")
        trusted.post(f"bookings/{first['id']}/cancel")
        assert not PERSONAL.search(whole_database())
        assert PERSONAL.search(decrypted(whole_database()))

        with city_context(city):
            privacy.erase_passenger(privacy.find_passenger("0151 12345678"), actor=ACTOR)
        receiver.requests.clear()
        send_due()
        sms.send_queued_sms()

    sent = [(request.path, request.body) for request in receiver.requests]
    assert not PERSONAL.search(decrypted(whole_database()) + caplog.text + str(sent))
    assert events(trusted)[-1][0] == "booking.updated"
    assert [trusted.get(f"bookings/{one['id']}").json()["phone"] for one in (first, other)] == [None, other["phone"]]


@pytest.mark.parametrize(("setting", "days"), [(None, 30), (3, 3)])
def test_name_and_number_are_erased_some_days_after_the_ride(clock, city, trusted, timetable, setting, days):
    book(trusted)  # for tomorrow, two hours later in the day
    if setting:
        with city_context(city):
            privacy.set_retention(setting, actor=ACTOR)

    for shift, is_kept in [(timedelta(days=days + 1), True), (timedelta(hours=3), False)]:
        clock.shift(shift)
        privacy.erase_expired()
        assert bool(PERSONAL.search(decrypted(whole_database()))) is is_kept


def test_a_city_finds_and_erases_only_its_own_passengers(city, other_city, api, timetable):
    import_feed(other_city)
    book(api)
    book(make_api(other_city, "write:bookings"))

    with city_context(city):
        privacy.erase_passenger(privacy.find_passenger(PHONE), actor=ACTOR)
        assert privacy.find_passenger(PHONE) is None
    with city_context(other_city):
        assert Booking.objects.get().phone == PHONE


def test_cancelling_after_an_erasure_reports_no_failure_where_no_sms_was_due(in_city, api, timetable):
    booking = book(api)
    privacy.erase_passenger(privacy.find_passenger(PHONE), actor=ACTOR)

    assert api.post(f"bookings/{booking['id']}/cancel").json()["sms_status"] == "no_gateway"
