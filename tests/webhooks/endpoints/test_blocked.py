"""The mail for an ordered endpoint whose new events wait behind a missed one."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tests.support.options import publish_numbers, queued_mail
from tests.support.people import make_member
from tests.support.receiver import answer
from tests.support.webhooks import deliveries_of, send_due, subscribe
from webhooks.endpoints.blocked import tell_of_blocked_endpoints


@pytest.fixture(autouse=True)
def _in_the_morning(city):
    make_member(city)
    with time_machine.travel(timezone.now().replace(hour=8) + timedelta(days=1)):
        yield


@pytest.fixture
def blocked(city, vendor, receiver):
    """Enabled again, with one held event and a later one behind it."""
    endpoint = subscribe(vendor, receiver.url, ordered=True)
    for number, status in enumerate(["disabled", "enabled"]):
        vendor.patch(endpoint["path"], {"status": status})
        publish_numbers(city, [number])
    send_due()
    return endpoint


def mails_after(**span):
    with time_machine.travel(timezone.now() + timedelta(**span)):
        tell_of_blocked_endpoints()
    return queued_mail()


def test_it_comes_after_an_hour_and_then_once_a_day_and_names_the_held_delivery(city, blocked):
    assert mails_after(minutes=50) == []

    [mail] = mails_after(minutes=70)

    assert blocked["id"] in mail.body
    assert deliveries_of(city)[0].public_id in mail.body
    assert [len(mails_after(hours=hours)) for hours in (3, 25, 26)] == [1, 2, 2]


@pytest.mark.parametrize("step", ["recover", "disable", "unorder", "delete"])
def test_none_comes_once_someone_has_dealt_with_it(vendor, blocked, step):
    path = blocked["path"]
    {
        "recover": lambda: vendor.post(f"{path}/recover"),
        "disable": lambda: vendor.patch(path, {"status": "disabled"}),
        "unorder": lambda: vendor.patch(path, {"ordered": False}),
        "delete": lambda: vendor.delete(path),
    }[step]()

    assert mails_after(hours=2) == []


def test_none_comes_while_the_first_in_line_is_still_retried(city, vendor, receivers):
    subscribe(vendor, receivers(answer(500)).url, ordered=True)
    publish_numbers(city, range(2))
    send_due()

    assert mails_after(hours=2) == []
