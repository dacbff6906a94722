"""What a round of the send loop costs, and what it takes for granted, with the loop running as in a worker."""

import threading
import time

import pytest
from django.utils import timezone

from tenants.context import all_cities
from tests.support.loops import running_loop
from tests.support.processes import wait_for
from tests.support.receiver import answer, hang
from tests.support.threads import uncommitted
from tests.support.webhooks import make_endpoint, publish_in, publish_many, send_due, statuses_of
from webhooks.dispatch import claiming, finding, holdings, loading, wakeups
from webhooks.models import EndpointState


def spy_on(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(
        module, name, lambda *arguments, **named: calls.append(arguments) or function(*arguments, **named)
    )
    return calls


def leased_count():
    with all_cities():
        return EndpointState.objects.filter(leased_until__gt=timezone.now()).count()


def test_a_stream_of_events_costs_one_lease_which_ends_with_the_loop(transactional_db, city, receiver, monkeypatch):
    monkeypatch.setattr(holdings, "_KEEP_SECONDS", 60)
    make_endpoint(city, receiver.url)
    leases = spy_on(monkeypatch, claiming, "lease")

    with running_loop():
        for count in range(1, 6):
            publish_in(city)
            wait_for(lambda count=count: statuses_of(city) == ["succeeded"] * count)

    assert (len(leases), len(receiver.requests), leased_count()) == (1, 5, 0)


def test_an_idle_endpoint_is_given_up_while_the_loop_goes_on(transactional_db, city, receiver):
    make_endpoint(city, receiver.url)

    with running_loop():
        publish_in(city)
        receiver.wait_for(1)
        wait_for(lambda: not leased_count())

        assert statuses_of(city) == ["succeeded"]


@pytest.mark.postgresql
def test_a_new_event_needs_no_survey_and_no_look_at_endpoints_that_hang(
    transactional_db, city, other_city, receivers, monkeypatch
):
    hanging, healthy = receivers(hang), receivers()
    for _ in range(20):
        make_endpoint(other_city, hanging.url, profile="simple")
    endpoint = make_endpoint(city, healthy.url)
    publish_in(other_city)
    monkeypatch.setattr(finding, "SURVEY_SECONDS", 3600)
    monkeypatch.setattr(holdings, "_RENEW_AFTER", claiming.LEASE)
    monkeypatch.setattr(holdings, "_RENEW_BY", claiming.LEASE * 10)
    loads = spy_on(monkeypatch, loading, "fill")
    surveys = spy_on(monkeypatch, claiming, "due_endpoints")

    with running_loop():
        hanging.wait_for(20)
        wait_for(lambda: len(surveys) == 2)  # the second follows the LISTEN
        publish_in(city)
        healthy.wait_for(1)
        loads.clear()
        for count in range(2, 6):
            publish_in(city)
            healthy.wait_for(count)
        loaded = {queue.endpoint_id for (queues,) in loads for queue in queues}
        hanging.closing.set()

    assert (loaded, len(surveys)) == ({endpoint.id}, 2)


def test_more_endpoints_than_a_notification_names_or_a_round_takes_are_all_served(
    transactional_db, city, vendor, receiver, monkeypatch
):
    monkeypatch.setattr(wakeups, "_MOST_NAMED", 5)
    monkeypatch.setattr(finding, "_NEXT_IN_LINE", 3)
    for number in range(30):
        make_endpoint(city, f"{receiver.url}/{number}")

    with running_loop():
        publish_many(vendor, 3)
        wait_for(lambda: statuses_of(city) == ["succeeded"] * 90)

    assert len(receiver.requests) == 90


def test_a_hanging_endpoint_keeps_its_lease_by_renewal(transactional_db, city, receivers, monkeypatch):
    monkeypatch.setattr(holdings, "_RENEW_AFTER", claiming.LEASE / 1000)
    hanging = receivers(hang)
    make_endpoint(city, hanging.url, profile="simple")
    publish_in(city)

    def lease_ends_at():
        with all_cities():
            return EndpointState.objects.get().leased_until

    with running_loop():
        hanging.wait_for(1)
        first = lease_ends_at()
        wait_for(lambda: lease_ends_at() > first)
        send_due()
        hanging.closing.set()

    assert len(hanging.requests) == 1


@pytest.mark.postgresql
def test_a_due_endpoint_that_cannot_be_leased_does_not_keep_the_loop_spinning(transactional_db, city, receiver):
    make_endpoint(city, receiver.url)
    publish_in(city)

    def lock():
        with all_cities():
            EndpointState.objects.select_for_update().get()

    with uncommitted(lock):
        send_due()
    assert not receiver.requests

    send_due()
    assert statuses_of(city) == ["succeeded"]


@pytest.mark.parametrize("options", [{}, {"batch_size": 2}], ids=["plain", "batches"])
@pytest.mark.parametrize("refusal", [answer(429, Retry_After=600), answer(410)], ids=["rest", "gone"])
def test_a_refusal_that_arrives_during_a_load_holds_that_load_back(
    transactional_db, city, receiver, monkeypatch, refusal, options
):
    may_answer, access_of = threading.Event(), loading.access_of
    make_endpoint(city, receiver.url, profile="cloudevents", **options)
    with all_cities():
        EndpointState.objects.update(one_at_a_time=False)
    receiver.script = [lambda handler: may_answer.wait(30) and refusal(handler)]
    loads = spy_on(monkeypatch, loading, "fill")

    def refuse_meanwhile(found, **how):
        if receiver.requests and isinstance(found, dict) and not may_answer.is_set():
            may_answer.set()
            wait_for(lambda: loads[-1][0][0].unrecorded)
        return access_of(found, **how)

    monkeypatch.setattr(loading, "access_of", refuse_meanwhile)
    with running_loop():
        publish_in(city)
        receiver.wait_for(1)
        publish_in(city)
        wait_for(lambda: may_answer.is_set() and not leased_count())

    assert len(receiver.requests) == 1


@pytest.mark.postgresql
@pytest.mark.parametrize("options", [{"batch_size": 10}, {"max_per_minute": 6000}], ids=["batches", "rate"])
def test_a_hanging_endpoint_with_options_is_loaded_again_only_for_a_new_event(
    transactional_db, city, receivers, monkeypatch, options
):
    monkeypatch.setattr(holdings, "_RENEW_AFTER", claiming.LEASE)
    monkeypatch.setattr(holdings, "_RENEW_BY", claiming.LEASE)
    hanging = receivers(hang)
    make_endpoint(city, hanging.url, **options)
    with all_cities():
        EndpointState.objects.update(one_at_a_time=False)
    publish_in(city)
    loads, surveys = spy_on(monkeypatch, loading, "fill"), spy_on(monkeypatch, claiming, "due_endpoints")

    with running_loop():
        try:
            wait_for(lambda: len(surveys) >= 8)
            assert len(loads) <= 4
            publish_in(city)
            hanging.wait_for(2, seconds=10)
        finally:
            hanging.closing.set()


def test_a_slow_receiver_that_refuses_one_request_at_once_keeps_its_concurrency(city, receiver):
    make_endpoint(city, receiver.url)
    receiver.script = [lambda handler: time.sleep(0.05) or answer()(handler), answer(500)]
    learnt = []

    for _ in range(2):
        publish_in(city)
        send_due()
        with all_cities():
            learnt.append(EndpointState.objects.get().concurrency)

    assert (statuses_of(city), learnt[0]) == (["succeeded", "pending"], 8)
    assert learnt[1] >= 8
