from datetime import UTC, datetime

import pytest
import time_machine

from tests.support.factories import make_api, make_application
from tests.support.feeds import import_feed
from tests.support.receiver import Receiver

NOW = datetime(2027, 3, 1, 7, tzinfo=UTC)  # a Monday, 08:00 in Berlin
PHONE = "+4915112345678"
NAME = "Erika Mustermann"
RIDE = {"trip": "out", "date": "2027-03-02", "from_stop": "A", "to_stop": "C"}


@pytest.fixture
def clock():
    with time_machine.travel(NOW) as traveller:
        yield traveller


@pytest.fixture
def api(clock, city):
    """A key for all but phone numbers."""
    return make_api(city, "read:schedule", "read:vehicles", "read:bookings", "write:bookings", "write:webhooks")


@pytest.fixture
def trusted(clock, city):
    """Another application's key, which may read phone numbers."""
    application = make_application(city, "Dispatch", agreement_reference="AVV 1")
    return make_api(city, "read:bookings:pii", "write:bookings", "write:webhooks", application=application)


@pytest.fixture
def timetable(clock, city):
    import_feed(city)


@pytest.fixture
def gateway(settings):
    with Receiver() as receiver:
        settings.STADTTOR_SMS_URL = f"json://127.0.0.1:{receiver.port}/sms/{{to}}"
        yield receiver


def try_booking(api, **fields):
    return api.post("bookings", {**RIDE, "phone": PHONE, "name": NAME, **fields})


def book(api, **fields):
    response = try_booking(api, **fields)
    assert response.status_code == 201, response.json()
    return response.json()


def refused_for(response):
    """The field that a 400 names, and its message."""
    assert response.status_code == 400, response.json()
    ((field, messages),) = response.json()["error"]["details"].items()
    return field, messages[0]


def availability(api, **fields):
    query = RIDE | fields
    response = api.get(f"trips/{query.pop('trip')}/availability", **query)
    assert response.status_code == 200, response.json()
    return response.json()


def events(api):
    return [(event["type"], event["data"]) for event in api.get("events").json()["data"]]
