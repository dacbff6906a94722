"""`/readyz` tells work that is not moving from work that only waits, and the log says why."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.utils import timezone
from django_q.signals import pre_execute

from project import monitoring
from tenants import jobs, mail, stalls, totals
from tenants.context import all_cities
from tenants.models import QueuedMail
from tests.support.processes import wait_for
from tests.support.receiver import answer, hang
from tests.support.threads import uncommitted
from tests.support.webhooks import make_endpoint, pretend_worker_runs, publish_in, send_due, statuses_of, subscribe
from webhooks.deliveries import queue_health
from webhooks.dispatch import claiming, holdings, recording
from webhooks.dispatch.loop import run_send_loop
from webhooks.models import Endpoint, EndpointState
from webhooks.worker.broker import Broker


@pytest.fixture
def clock(db):
    with time_machine.travel(timezone.now()) as clock:
        yield clock


@pytest.fixture
def stalled(db, client, monkeypatch):
    pretend_worker_runs()

    def ask():
        monkeypatch.setattr(monitoring, "_explain_again_at", 0)
        response = client.get("/readyz")
        work = response.json().get("work", [])
        assert (response.status_code, response.json()["status"]) == ((503, "stalled") if work else (200, "ok"))
        return work

    return ask


def test_deliveries_that_nobody_sends_are_stalled_until_one_moves(clock, stalled, city, receiver, client, caplog):
    make_endpoint(city, receiver.url)
    publish_in(city)
    clock.shift(45)
    assert stalled() == []

    clock.shift(15)
    assert stalled() == ["deliveries"]
    assert [client.get(path).status_code for path in ("/readyz", "/readyz?only=web")] == [503, 200]
    assert caplog.text.count("no send loop takes the endpoints") == 1

    send_due()
    assert stalled() == []


def test_a_retry_is_stalled_only_once_it_is_overdue(clock, stalled, city, receivers):
    make_endpoint(city, receivers(answer(500, Retry_After=600)).url)
    publish_in(city)
    send_due()

    clock.shift(590)
    assert stalled() == []
    clock.shift(70)
    assert stalled() == ["deliveries"]


def test_a_resting_or_deleted_endpoint_is_not_stalled(clock, stalled, city, vendor, receivers):
    subscribe(vendor, receivers(answer(429, Retry_After=600)).url)
    deleted = subscribe(vendor, receivers().url)
    publish_in(city)
    send_due()
    publish_in(city)
    vendor.delete(deleted["path"])

    clock.shift(200)

    assert (stalled(), queue_health.waits().unserved) == ([], timedelta())


def test_a_backlog_behind_a_receiver_that_hangs_is_not_stalled(
    transactional_db, clock, stalled, city, receivers, monkeypatch
):
    monkeypatch.setattr(holdings, "_RENEW_AFTER", timedelta())
    receiver = receivers()
    receiver.script = [hang]
    make_endpoint(city, receiver.url, profile="simple")
    for _ in range(3):
        publish_in(city)
    clock.shift(1800)
    assert stalled() == ["deliveries"]

    def send():
        try:
            send_due()
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as thread:
        thread.submit(send)
        try:
            receiver.wait_for(1)
            wait_for(lambda: not stalled())
            waits = queue_health.waits()
            assert statuses_of(city) == ["pending"] * 3
        finally:
            receiver.closing.set()

    assert (waits.oldest_due >= timedelta(minutes=30), waits.unserved) == (True, timedelta())


def test_an_endpoint_that_is_passed_over_shows_although_others_move(clock, stalled, city, other_city, receiver):
    make_endpoint(city, receiver.url)
    make_endpoint(other_city, receiver.url)
    publish_in(city)
    clock.shift(900)
    with all_cities():
        claiming.lease("dies", EndpointState.objects.filter(municipality=city).values_list("pk", flat=True))
    publish_in(other_city)
    send_due()
    clock.shift(45)

    assert stalled() == []
    assert timedelta(seconds=30) <= queue_health.waits().unserved < timedelta(seconds=900)


def test_attempts_at_a_failing_endpoint_do_not_hide_that_the_usual_loops_stand_still(
    clock, stalled, city, other_city, receivers, caplog
):
    make_endpoint(city, receivers().url)
    failing = make_endpoint(other_city, receivers(answer(500)).url)
    publish_in(other_city)
    send_due()
    publish_in(city)
    clock.shift(100)

    run_send_loop(failing=True, linger=0)
    with all_cities():
        claiming.lease("for failing endpoints", [failing.pk])
    assert stalled() == ["deliveries"]
    assert "no send loop takes the endpoints" in caplog.text

    run_send_loop(linger=0)
    assert stalled() == []


@pytest.mark.parametrize("status", [500, 200], ids=["still failing", "just recovered"])
def test_a_backlog_that_only_the_loop_for_failing_endpoints_has_served_is_not_stalled(
    clock, stalled, city, receivers, status
):
    receiver = receivers(answer(500))
    endpoint = make_endpoint(city, receiver.url)
    publish_in(city)
    send_due()
    clock.shift(100)
    receiver.behaviour = answer(status)

    run_send_loop(failing=True, linger=0)
    with all_cities():
        EndpointState.objects.filter(pk=endpoint.pk).update(next_due_at=timezone.now() - timedelta(seconds=90))

    assert (len(receiver.requests), stalled()) == (2, [])


def test_a_send_loop_that_leases_and_loads_nothing_is_no_progress(clock, stalled, city, receiver, caplog):
    endpoint = make_endpoint(city, receiver.url)
    publish_in(city)
    clock.shift(100)
    with all_cities():
        [queue] = claiming.lease("broken", [endpoint.pk])
        recording.record("broken", {queue: queue.report(1)})
        claiming.lease("broken", [endpoint.pk])

    assert stalled() == ["deliveries"]
    assert "takes endpoints but records nothing" in caplog.text


@pytest.mark.postgresql
def test_the_log_names_the_session_that_holds_a_lock(transactional_db, clock, stalled, city, receiver, caplog):
    make_endpoint(city, receiver.url)
    publish_in(city)
    clock.shift(100)
    sessions = []

    def lock():
        with connection.cursor() as cursor:
            cursor.execute("LOCK TABLE webhooks_delivery IN EXCLUSIVE MODE")
            sessions.extend(cursor.execute("SELECT pg_backend_pid()").fetchone())

    with uncommitted(lock):
        assert stalled() == ["deliveries"]

    assert f"Database session {sessions[0]} has locked webhooks_delivery." in caplog.text


@pytest.mark.skipif(connection.vendor != "sqlite", reason="counts the steps of SQLite's virtual machine")
@pytest.mark.parametrize("due_in", [timedelta(hours=1), timedelta(hours=-1)])
def test_the_check_costs_the_same_with_many_endpoints(in_city, due_in):
    def steps_with_more(count):
        endpoints = Endpoint.objects.bulk_create(Endpoint() for _ in range(count))
        due_at, steps = timezone.now() + due_in, []
        EndpointState.objects.bulk_create(EndpointState(endpoint=one, next_due_at=due_at) for one in endpoints)
        stalls.stalled()  # prepares the statements
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)
        try:
            stalls.stalled()
        finally:
            connection.connection.set_progress_handler(None, 1)
        return len(steps)

    assert 0 < steps_with_more(1) == steps_with_more(200)


def queue_mail(city, count=1):
    with all_cities():
        for _ in range(count):
            QueuedMail.objects.create(municipality=city, recipient="a@city.example", subject="Hello", body="Text")


def test_mail_is_stalled_only_where_it_could_be_sent(clock, stalled, city, settings):
    queue_mail(city)
    clock.shift(200)
    assert stalled() == []

    settings.STADTTOR_SENDS_MAIL = True
    assert stalled() == ["mail"]

    with all_cities():
        QueuedMail.objects.update(is_refused=True)
    assert stalled() == []


def test_a_long_run_of_mail_stalls_neither_itself_nor_the_jobs_behind_it(clock, stalled, city, settings, monkeypatch):
    settings.STADTTOR_SENDS_MAIL, seen = True, []
    queue_mail(city, 4)
    jobs.run_soon(totals.merge_old_rows)

    def take_two_minutes(*_mail, **_options):
        clock.shift(120)
        seen.append(stalled())

    monkeypatch.setattr("django.core.mail.backends.locmem.EmailBackend.send_messages", take_two_minutes)
    mail.send_queued_mail()

    assert seen == [[]] * 4


def test_jobs_are_stalled_behind_one_that_does_not_end(clock, stalled, caplog):
    jobs.run_soon(mail.send_queued_mail)
    clock.shift(1)
    assert Broker(loops=1, tasks=1).dequeue()
    jobs.run_soon(totals.merge_old_rows)
    clock.shift(200)
    assert stalled() == []

    clock.shift(100)
    pre_execute.send("django_q", func=send_due, task={"func": send_due})
    assert stalled() == ["jobs"]
    assert "may hold all slots: tenants.mail.send_queued_mail." in caplog.text


def test_repeated_jobs_that_nobody_queues_are_stalled(clock, stalled):
    jobs.install_schedules()
    assert stalled() == []

    clock.shift(300)
    assert stalled() == ["schedules"]


def test_a_real_worker_ends_every_stall(processes, city, receiver):
    with time_machine.travel(timezone.now() - timedelta(minutes=10)):
        make_endpoint(city, receiver.url)
        publish_in(city)
        jobs.install_schedules()
        jobs.run_soon(totals.merge_old_rows)
    assert {work.name for work in stalls.stalled()} == {"deliveries", "jobs", "schedules"}

    processes.start("worker", "--workers", "1")

    wait_for(lambda: not stalls.stalled() and totals.read()["jobs.steps"], 90)
