"""Finding the endpoints that have something due, by the database's clock."""

import threading
from datetime import timedelta

import pytest
import time_machine
from django.db import transaction
from django.utils import timezone

from tenants.context import all_cities
from tenants.db import clock
from tests.support.processes import wait_for
from tests.support.receiver import answer
from tests.support.threads import in_parallel
from tests.support.webhooks import deliveries_of, due_ids, make_endpoint, publish_in, send_due, statuses_of
from webhooks.dispatch import claiming
from webhooks.dispatch.finding import Finder
from webhooks.models import EndpointState, Wakeup


def test_an_endpoint_that_waits_for_a_retry_is_not_found_until_then(city, receivers):
    endpoint = make_endpoint(city, receivers(answer(500)).url)
    assert due_ids() == []
    publish_in(city)
    assert due_ids() == [endpoint.id]

    send_due()

    [delivery] = deliveries_of(city)
    with all_cities():
        assert (EndpointState.objects.get().next_due_at, Wakeup.objects.count()) == (delivery.next_attempt_at, 0)
    assert due_ids() == []
    with time_machine.travel(delivery.next_attempt_at):
        assert due_ids() == [endpoint.id]


def test_an_endpoint_that_another_loop_has_is_asked_about_once_between_surveys(
    city, receiver, django_assert_num_queries
):
    ids, finder = [make_endpoint(city, receiver.url).id], Finder("this", failing=False)
    publish_in(city)
    with all_cities():
        claiming.lease("another", ids)
        finder.look_at(ids)
        assert finder.look() == []
        finder.look_at(ids)
        with django_assert_num_queries(0):
            assert finder.look() == []

        EndpointState.objects.update(leased_until=timezone.now() - timedelta(seconds=1))

        assert [due.endpoint_id for due in finder.survey()] == ids
        finder.look_at(ids)
        assert [due.endpoint_id for due in finder.look()] == ids


def test_a_new_event_does_not_wait_for_an_older_ones_retry(city, receiver):
    make_endpoint(city, receiver.url)
    receiver.script = [answer(500)]
    for _ in range(2):
        publish_in(city)
        send_due()

    assert statuses_of(city) == ["pending", "succeeded"]


@pytest.mark.postgresql
def test_an_event_that_commits_late_holds_up_nobody_and_is_not_forgotten(transactional_db, city, receiver):
    make_endpoint(city, receiver.url)
    published, overtaken = threading.Event(), threading.Event()

    def slow_publisher():
        with transaction.atomic():
            publish_in(city)
            published.set()
            assert overtaken.wait(60)

    def overtake():
        wait_for(published.is_set)
        publish_in(city)
        send_due()
        assert len(receiver.requests) == 1
        overtaken.set()

    in_parallel(lambda number: (slow_publisher, overtake)[number](), 2)
    send_due()

    assert statuses_of(city) == ["succeeded"] * 2


@pytest.fixture
def on_a_machine_ahead(separate_database_clock, monkeypatch):
    """Runs a function as if on a machine whose clock is two minutes fast, and then goes on as an exact one."""

    def run(function):
        monkeypatch.setattr(clock, "_measure_again_at", 0)
        with time_machine.travel(timezone.now() + timedelta(seconds=120)):
            result = function()
        monkeypatch.setattr(clock, "_measure_again_at", 0)
        return result

    return run


@pytest.mark.postgresql
def test_an_event_from_a_machine_whose_clock_is_ahead_is_not_late(city, receiver, on_a_machine_ahead):
    make_endpoint(city, receiver.url)
    on_a_machine_ahead(lambda: publish_in(city))

    wait_for(lambda: send_due() or receiver.requests, 60)

    assert statuses_of(city) == ["succeeded"]


@pytest.mark.postgresql
def test_a_worker_whose_clock_is_ahead_takes_no_running_lease(city, receiver, on_a_machine_ahead):
    endpoint = make_endpoint(city, receiver.url)
    publish_in(city)
    with all_cities():
        assert claiming.lease("exact", [endpoint.id])

        assert on_a_machine_ahead(lambda: claiming.lease("ahead", [endpoint.id])) == []


@pytest.mark.postgresql
def test_a_worker_whose_clock_is_ahead_neither_retries_early_nor_delays_a_retry(city, receivers, on_a_machine_ahead):
    receiver = receivers(answer(500))
    make_endpoint(city, receiver.url)
    publish_in(city)

    for _ in range(2):
        on_a_machine_ahead(lambda: wait_for(lambda: send_due() or receiver.requests))

    assert len(receiver.requests) == 1
    assert deliveries_of(city)[0].next_attempt_at - timezone.now() < timedelta(seconds=90)
