"""Endpoints that keep failing have a send loop of their own."""

import os
import sys
import threading
from contextlib import suppress
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from tenants.context import all_cities
from tests.support.factories import make_city
from tests.support.loops import running_loop
from tests.support.processes import members_of, wait_for
from tests.support.receiver import answer, hang
from tests.support.webhooks import make_endpoint, publish_in, publish_many, send_due, statuses_of
from webhooks.dispatch import claiming, fairness
from webhooks.dispatch.loop import run_send_loop
from webhooks.models import EndpointState
from webhooks.worker.loop_tasks import NICENESS

SECOND = timedelta(seconds=1)


def kinds_that_find_work():
    with all_cities():
        return [
            "failing" if failing else "usual" for failing in (False, True) if claiming.due_endpoints(failing=failing)
        ]


def has_long_failed(endpoint):
    with all_cities():
        EndpointState.objects.filter(pk=endpoint.pk).update(
            failing_since=timezone.now() - timedelta(hours=1), one_at_a_time=True, prefetch=2
        )


def holder_of(endpoint):
    with all_cities():
        return EndpointState.objects.get(pk=endpoint.pk).holder


def test_an_endpoint_changes_loops_only_after_failing_for_a_while(city, receivers):
    make_endpoint(city, receivers(answer(500)).url)
    with time_machine.travel(timezone.now(), tick=False) as moment:
        publish_in(city)
        send_due()
        publish_in(city)
        assert kinds_that_find_work() == ["usual"]

        moment.shift(claiming.FAILING_AFTER + SECOND)

        assert kinds_that_find_work() == ["failing"]


def test_the_usual_loops_help_out_when_a_retry_stays_unserved(city, receiver):
    make_endpoint(city, receiver.url)
    receiver.script = [answer(500)]
    publish_in(city)
    send_due()
    with all_cities():
        due_at = EndpointState.objects.get().next_due_at

    with time_machine.travel(due_at + SECOND):
        run_send_loop(linger=0)
    assert statuses_of(city) == ["pending"]
    with time_machine.travel(due_at + claiming.LEASE + SECOND):
        run_send_loop(linger=0)
    assert statuses_of(city) == ["succeeded"]


def test_the_usual_loops_help_out_when_a_new_event_stays_unserved(city, receiver):
    has_long_failed(make_endpoint(city, receiver.url))
    with time_machine.travel(timezone.now() + timedelta(hours=1), tick=False) as moment:
        publish_in(city)
        moment.shift(claiming.LEASE - SECOND)
        assert kinds_that_find_work() == ["failing"]

        moment.shift(2 * SECOND)
        run_send_loop(linger=0)

    assert statuses_of(city) == ["succeeded"]


def test_helping_out_leaves_threads_for_healthy_endpoints(transactional_db, city, receivers, monkeypatch):
    for name, value in {"MAX_SENDERS": 12, "_RESERVED_SENDERS": 6, "_MAX_QUEUED": 4, "_HELPS_BELOW": 2}.items():
        monkeypatch.setattr(fairness, name, value)
    hanging, healthy = receivers(hang), receivers()
    make_endpoint(city, healthy.url)
    for number in range(20):
        other = make_city(f"hanging-{number}")
        has_long_failed(make_endpoint(other, hanging.url, profile="simple"))
        publish_in(other)

    with time_machine.travel(timezone.now() + claiming.LEASE + SECOND), running_loop():
        hanging.wait_for(2)
        for count in range(1, 11):
            publish_in(city)
            healthy.wait_for(count)
        held_at_once = len(hanging.requests)
        hanging.closing.set()
        hanging.wait_for(20)

    assert held_at_once < 6


def test_an_event_that_waits_for_the_rate_is_not_unserved(city, receivers):
    has_long_failed(make_endpoint(city, receivers(answer(500, Retry_After=600)).url, max_per_minute=1))
    with time_machine.travel(timezone.now(), tick=False) as moment:
        publish_in(city)
        send_due()
        publish_in(city)

        moment.shift(61 * SECOND)

        assert kinds_that_find_work() == ["failing"]


def test_a_usual_loop_lets_go_of_a_backlog_that_keeps_failing(city, vendor, receivers, monkeypatch):
    monkeypatch.setattr(claiming, "FAILING_AFTER", timedelta())
    receiver = receivers(answer(500))
    make_endpoint(city, receiver.url)
    publish_many(vendor, 300)

    run_send_loop(linger=0)
    assert (0 < len(receiver.requests) < 100, kinds_that_find_work()) == (True, ["failing"])

    run_send_loop(failing=True, linger=0)
    assert (len({one.event_id for one in receiver.requests}), len(receiver.requests)) == (300, 300)


@pytest.mark.parametrize("options", [{}, {"ordered": True}], ids=["plain", "ordered"])
def test_an_endpoint_that_has_recovered_goes_back_with_its_backlog(city, vendor, receiver, options):
    endpoint = make_endpoint(city, receiver.url, **options)
    publish_many(vendor, 300)
    has_long_failed(endpoint)

    run_send_loop(failing=True, linger=0)
    assert (0 < len(receiver.requests) < 100, kinds_that_find_work()) == (True, ["usual"])

    run_send_loop(linger=0)
    assert (statuses_of(city), len(receiver.requests)) == (["succeeded"] * 300, 300)


def nice_processes(worker):
    """Those with a thread whose priority is lowered."""
    found, lowered = set(), min(os.nice(0) + NICENESS, 19)
    for member in members_of(worker):
        for thread in member.threads():
            with suppress(ProcessLookupError):
                if os.getpriority(os.PRIO_PROCESS, thread.id) == lowered:
                    found.add(member.pid)
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a priority for each thread")
def test_a_worker_serves_a_failing_endpoint_apart_and_gives_way_only_meanwhile(processes, city, other_city, receivers):
    is_back = threading.Event()
    broken, slow = receivers(lambda handler: is_back.wait(60) and answer()(handler)), receivers(hang)
    failing, other = make_endpoint(city, broken.url, profile="simple"), make_endpoint(other_city, slow.url)
    has_long_failed(failing)
    worker = processes.start("worker", "--workers", "1")
    for _ in range(20):
        publish_in(city)
    publish_in(other_city)

    broken.wait_for(1)
    slow.wait_for(1)
    assert holder_of(failing) != holder_of(other)
    assert len(nice_processes(worker)) == 1

    is_back.set()
    slow.closing.set()
    wait_for(lambda: statuses_of(city) == ["succeeded"] * 20, 90, "the backlog")
    wait_for(lambda: not nice_processes(worker), 90, "the usual priority")
    assert "Traceback" not in worker.log.read_text()
