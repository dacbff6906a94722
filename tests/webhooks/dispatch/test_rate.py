"""`max_per_minute`: requests are spread evenly, whoever sends them."""

from datetime import datetime, timedelta
from itertools import pairwise

import time_machine
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from tenants.context import all_cities
from tests.support.credentials import TokenServer, auth_at
from tests.support.options import publish_numbers
from tests.support.processes import wait_for
from tests.support.receiver import answer
from tests.support.webhooks import deliveries_of, due_ids, send_at, send_due, statuses_of, subscribe
from webhooks.deliveries import queue_health
from webhooks.destinations.interface import Limits
from webhooks.dispatch import scheduling
from webhooks.dispatch.queues import FRESH_SECONDS
from webhooks.dispatch.scheduling import Schedule


def test_each_new_send_loop_keeps_to_the_rate_and_waiting_uses_up_no_attempt(city, vendor, receiver):
    subscribe(vendor, receiver.url, max_per_minute=2)
    publish_numbers(city, range(3))
    start, arrived = timezone.now(), []

    for seconds in (0, 1, 28, 33, 34, 59, 66):
        send_at(start + timedelta(seconds=seconds))
        arrived.append(len(receiver.requests))

    assert arrived == [1, 1, 1, 2, 2, 2, 3]
    assert [(one.status, one.failures, len(one.attempts)) for one in deliveries_of(city)] == [("succeeded", 0, 1)] * 3


def test_retries_and_tests_count_too_and_a_test_takes_the_next_turn(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, max_per_minute=1)
    receiver.script = [answer(500)]
    publish_numbers(city, range(3))
    send_due()

    vendor.post(f"{endpoint['path']}/test")
    vendor.post(f"{endpoint['path']}/recover")
    send_due()
    assert len(receiver.requests) == 1
    send_at(timezone.now() + timedelta(seconds=61))

    assert [request.json["type"] for request in receiver.requests] == ["session.started", "webhook.test"]


def test_the_repeat_after_a_401_uses_up_a_turn(city, vendor, receivers):
    receiver = receivers()
    subscribe(vendor, receiver.url, max_per_minute=1, auth=auth_at(receivers(TokenServer()).url))
    receiver.script = [answer(401)]
    publish_numbers(city, range(2))
    start, arrived = timezone.now(), []

    for seconds in (0, 90, 150):
        send_at(start + timedelta(seconds=seconds))
        arrived.append(len(receiver.requests))

    assert arrived == [2, 2, 3]


def test_an_endpoint_that_waits_for_its_rate_is_not_due_and_is_no_stall(city, vendor, receiver):
    subscribe(vendor, receiver.url, max_per_minute=1)
    publish_numbers(city, range(2))
    send_due()
    publish_numbers(city, [2])

    with time_machine.travel(timezone.now() + timedelta(seconds=50)), all_cities():
        assert due_ids() == []
        assert not queue_health.DELIVERIES.was_due_at(timezone.now())
        assert queue_health.waits().oldest_due == timedelta()


def test_a_changed_rate_holds_at_once(city, vendor, receiver):
    endpoint = subscribe(vendor, receiver.url, max_per_minute=1)
    publish_numbers(city, range(5))
    send_due()

    vendor.patch(endpoint["path"], {"max_per_minute": None})
    send_due()

    assert statuses_of(city) == ["succeeded"] * 5


def test_several_workers_share_one_rate(processes, city, vendor, receiver):
    subscribe(vendor, receiver.url, max_per_minute=300)
    for _ in range(2):
        processes.start("worker")
    publish_numbers(city, range(16))

    wait_for(lambda: statuses_of(city) == ["succeeded"] * 16, 60, "the deliveries")

    starts = sorted(datetime.fromisoformat(one.attempts[0]["started_at"]) for one in deliveries_of(city))
    assert len(receiver.requests) == 16
    assert starts[-1] - starts[0] >= timedelta(seconds=0.2) * 14


@given(st.integers(1, 1_000_000), st.lists(st.timedeltas(timedelta(), timedelta(minutes=2)), min_size=2))
def test_no_two_requests_start_closer_than_the_rate_allows_even_after_a_pause(per_minute, pauses):
    limits, schedule = Limits((), max_per_minute=per_minute), Schedule(32, 1, False, None)
    now, starts = timezone.now(), []

    for pause in pauses:
        now += pause
        now += scheduling.wait_for_rate(schedule, now)
        schedule = scheduling.after_start(limits, schedule, now)
        starts.append(now)

    assert min(b - a for a, b in pairwise(starts)) >= timedelta(minutes=1) / per_minute


@given(st.integers(1, 100_000), st.timedeltas(timedelta(), scheduling.LEAD))
def test_every_loaded_request_has_its_turn_while_the_check_of_access_is_fresh(per_minute, wait):
    now = timezone.now()
    schedule = Schedule(128, 1, False, None, paced_until=now + wait - scheduling.LEAD)

    count = scheduling.load_size(Limits((), max_per_minute=per_minute), schedule, now)

    assert count >= 1
    assert wait + (count - 1) * timedelta(minutes=1) / per_minute < timedelta(seconds=FRESH_SECONDS)
