"""How the send loop shares itself out: between cities, per endpoint, and between workers."""

import threading
import time
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tenants.context import all_cities
from tests.support.processes import wait_for
from tests.support.receiver import answer, hang
from tests.support.threads import in_parallel
from tests.support.webhooks import (
    deliveries_of,
    make_endpoint,
    publish_in,
    publish_many,
    send_due,
    statuses_of,
    subscribe,
)
from webhooks.dispatch import claiming, loading, recording
from webhooks.dispatch.fairness import RoundRobin


class Crowd:
    """A behaviour that notes how many requests are open as each arrives."""

    def __init__(self, status):
        self.status, self.open, self.sizes = status, set(), []

    def __call__(self, handler):
        self.open.add(handler)
        self.sizes.append(len(self.open))
        time.sleep(0.02)
        self.open.remove(handler)
        answer(self.status)(handler)


def test_one_citys_hanging_backlog_does_not_hold_up_another(processes, city, other_city, vendor, receivers):
    hanging, healthy = receivers(hang), receivers()
    for _ in range(50):
        subscribe(vendor, hanging.url, profile="simple")
    make_endpoint(other_city, healthy.url)
    publish_many(vendor, 100)
    processes.start("worker", "--workers", "1")
    hanging.wait_for(50)

    publish_in(other_city)
    healthy.wait_for(1)

    attempts = [len(delivery.attempts) for delivery in deliveries_of(city)]
    assert attempts == [0] * 5000, "it arrived only after hanging requests had timed out"


def test_a_failing_endpoint_gets_one_request_at_a_time_until_it_answers(city, vendor, receiver):
    subscribe(vendor, receiver.url)
    receiver.script = [answer(500)]
    publish_in(city)
    send_due()

    for status, count in ((500, 10), (200, 100)):
        crowd = receiver.behaviour = Crowd(status)
        publish_many(vendor, count)
        send_due()
        assert len(crowd.sizes) == count
        assert max(crowd.sizes) == 1 if status == 500 else 1 < max(crowd.sizes) <= 16


def test_parallel_loops_send_each_delivery_once(transactional_db, city, vendor, receiver):
    for number in range(6):
        subscribe(vendor, f"{receiver.url}/{number}")
    publish_many(vendor, 100)

    in_parallel(lambda _number: send_due(), 3)

    assert len(receiver.requests) == len({(request.path, request.event_id) for request in receiver.requests}) == 600
    assert statuses_of(city) == ["succeeded"] * 600


def test_a_backlog_stays_with_the_loop_that_began_it_but_a_new_event_is_anybodys(city, other_city, receiver):
    begun, idle = make_endpoint(city, receiver.url), make_endpoint(other_city, receiver.url)
    publish_in(city)
    with all_cities():
        for endpoint in (begun, idle):
            recording.record("first", {queue: queue.report(0) for queue in claiming.lease("first", [endpoint.id])})
    publish_in(other_city)

    def order_for(holder):
        with all_cities():
            return [due.endpoint_id for due in RoundRobin().in_order(claiming.due_endpoints(holder))]

    assert order_for("first") == [begun.id, idle.id]
    assert order_for("second") == [idle.id, begun.id]
    with time_machine.travel(timezone.now() + claiming.LEASE):  # the first may be gone
        assert order_for("second") == [begun.id, idle.id]


@pytest.mark.parametrize("regained", [False, True])
def test_a_worker_that_lost_its_lease_overwrites_nothing(transactional_db, city, receiver, regained):
    make_endpoint(city, receiver.url)
    publish_in(city)
    overtaken = threading.Event()
    receiver.script = [lambda handler: overtaken.wait(60) and answer(500)(handler)]

    def overtake():
        receiver.wait_for(1)
        with time_machine.travel(timezone.now()) as clock:
            wait_for(lambda: clock.shift(timedelta(minutes=1)) or send_due() or len(receiver.requests) == 2)
            if regained:
                publish_in(city)
                receiver.wait_for(3)
            overtaken.set()

    in_parallel(lambda number: (send_due, overtake)[number](), 2)

    delivery = deliveries_of(city)[0]
    assert (delivery.status, [attempt["response_status"] for attempt in delivery.attempts]) == ("succeeded", [200])


def test_a_slow_database_does_not_stop_all_sending(city, receiver, monkeypatch):
    """A batch may be stale by the time it is loaded."""
    loads, access_of = [], loading.access_of

    def slowly(endpoint_ids, **how):
        loads.append(endpoint_ids)
        assert len(loads) < 10, "loaded again and again, and never sent"
        time.sleep(0.3)
        return access_of(endpoint_ids, **how)

    make_endpoint(city, receiver.url)
    publish_in(city)
    monkeypatch.setattr(loading, "access_of", slowly)

    send_due()

    assert statuses_of(city) == ["succeeded"]
