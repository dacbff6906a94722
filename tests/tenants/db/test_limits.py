"""Nothing waits for the database without end, and a frozen process holds nobody up for long."""

import os
import signal
import threading
from contextlib import closing

import psutil
import pytest
import requests
from django.db import OperationalError, connection, transaction

from tenants import changes
from tenants.context import all_cities, city_context
from tenants.db import limits
from tenants.db.locks import global_lock
from tests.support.factories import make_api
from tests.support.installations import through
from tests.support.processes import members_of, wait_for
from tests.support.receiver import answer
from tests.support.relay import Relay
from tests.support.threads import in_parallel, uncommitted
from tests.support.webhooks import SESSION, VENDOR_SCOPES, make_endpoint, publish_in, statuses_of
from webhooks.models import Delivery

SHORT = {"STADTTOR_DATABASE_TIMEOUT": "3"}


@pytest.fixture
def relay():
    with Relay(connection.settings_dict["HOST"], connection.settings_dict["PORT"] or 5432) as started:
        yield started


@pytest.fixture
def relayed(db, relay):
    """A second connection, through the relay. A test shortens the limit that it is about."""
    with closing(connection.copy()) as other:
        other.settings_dict.update(HOST="127.0.0.1", PORT=relay.port)
        other.ensure_connection()
        yield other


def publish(web, api):
    event = {"type": "session.started", "data": SESSION}
    headers = {"Authorization": f"Bearer {api.token}", "Idempotency-Key": "first"}
    return requests.post(f"{web.url}/v1/events", json=event, headers=headers, timeout=90)


@pytest.mark.postgresql
def test_a_slow_statement_is_cancelled(relayed):
    relayed.set_limits(limits.ordinary()._replace(statement=0.5))

    with pytest.raises(OperationalError, match="statement timeout"):
        relayed.cursor().execute("SELECT pg_sleep(30)")


@pytest.mark.postgresql
def test_long_work_may_take_its_time_and_the_limits_return_afterwards(db):
    def present():
        sql = "SELECT current_setting('statement_timeout'), current_setting('lock_timeout')"
        return (*connection.cursor().execute(sql).fetchone(), connection.connection.silence_limit)

    with limits.patiently():
        assert present() == ("0", "0", 0)
    assert present() == ("5min", "100s", 400)


@pytest.mark.postgresql
@pytest.mark.parametrize("step", ["query", "commit"])
def test_a_silent_connection_is_given_up(relayed, relay, step):
    relayed.set_autocommit(False)
    relayed.cursor().execute("SELECT 1")
    relayed.connection.silence_limit = 0.3
    relay.silence()

    with pytest.raises(OperationalError, match="has sent nothing"):
        relayed.commit() if step == "commit" else relayed.cursor().execute("SELECT 1")
    assert not relayed.is_usable()


@pytest.mark.postgresql
def test_a_connection_that_fell_silent_within_a_request_is_not_waited_for(relayed, relay, settings):
    relay.silence()
    settings.STADTTOR_DATABASE_TIMEOUT = 0.3
    relayed.connection.heard_at -= 1

    with pytest.raises(OperationalError, match="did not answer a probe"):
        relayed.cursor().execute("SELECT 1")


@pytest.mark.postgresql
def test_a_connection_that_fell_silent_at_rest_is_not_used_again(relayed, relay, settings):
    settings.STADTTOR_DATABASE_TIMEOUT = 1
    relay.silence()
    relayed.connection.heard_at -= 60

    assert not relayed.is_usable()


@pytest.mark.postgresql
def test_a_server_that_has_become_read_only_counts_as_an_outage(relayed):
    relayed.cursor().execute("SET default_transaction_read_only = on")

    with pytest.raises(OperationalError, match="read-only"):
        relayed.cursor().execute("DELETE FROM django_session")
    assert not relayed.is_usable()


@pytest.mark.postgresql
def test_a_request_that_waits_for_a_lock_gets_503_and_the_log_says_why(processes, vendor, other_city):
    web, neighbour = processes.listen("web", "--workers", "1", **SHORT), make_api(other_city, *VENDOR_SCOPES)

    def lock_the_application():
        with all_cities():
            type(vendor.key.application).objects.select_for_update().get(pk=vendor.key.application_id)

    with uncommitted(lock_the_application):
        refused = publish(web, vendor)
        assert publish(web, neighbour).status_code == 201

    assert (refused.status_code, refused.json()["error"]["code"]) == (503, "UNAVAILABLE")
    assert "lock timeout" in web.log.read_text()
    assert publish(web, vendor).status_code == 201


FREEZES = """
import os, signal
from django.db import OperationalError, connection, transaction
from tenants import changes
from tenants.context import city_context
from tenants.db.locks import global_lock

try:
    with city_context("{city}"), {holding}:
        changes.lock_city() if connection.in_atomic_block else None
        os.kill(os.getpid(), signal.SIGSTOP)
        connection.cursor().execute("SELECT 1")
except OperationalError:
    print("Lost")
"""


def freeze(processes, city, holding, seconds):
    script = FREEZES.format(city=city.id, holding=holding)
    frozen = processes.start("shell", "--no-imports", "-c", script, STADTTOR_DATABASE_TIMEOUT=seconds)
    wait_for(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED, 90, "the process to freeze")
    return frozen


@pytest.mark.postgresql
@pytest.mark.parametrize("holding", ["transaction.atomic()", "global_lock()"])
def test_a_frozen_process_loses_its_locks_and_learns_of_it(processes, city, holding):
    frozen = freeze(processes, city, holding, "2")

    with city_context(city), global_lock(), transaction.atomic():
        changes.lock_city()

    frozen.send_signal(signal.SIGCONT)
    assert (frozen.wait(90), frozen.log.read_text()) == (0, "Lost\n")


def test_commands_do_not_need_the_global_lock_and_nobody_waits_for_it_for_good(processes, city, vendor, settings):
    processes.json("listcities")
    freeze(processes, city, "global_lock()", "300")

    assert processes.run("revokekey", vendor.token).returncode == 0

    settings.STADTTOR_DATABASE_TIMEOUT = 0.05
    with pytest.raises(OperationalError, match="held the global lock"), global_lock():
        pass


@pytest.mark.postgresql
def test_web_and_worker_get_over_silenced_connections_and_still_stop(processes, city, vendor, receiver, relay):
    make_endpoint(city, receiver.url)
    processes.environment |= {**SHORT, "DATABASE_URL": through(processes.environment["DATABASE_URL"], relay.port)}
    web, worker = processes.listen("web", "--workers", "1"), processes.start("worker", "--workers", "1")
    wait_for(lambda: requests.get(f"{web.url}/readyz", timeout=90).ok, 90, "the worker")

    relay.silence()

    assert {response.status_code for response in in_parallel(lambda _number: publish(web, vendor), 4)} <= {201, 503}
    wait_for(lambda: publish(web, vendor).ok, 90, "the API")
    wait_for(lambda: statuses_of(city) == ["succeeded"], 90, "the delivery")
    assert "the server has sent nothing for 4 s" in worker.log.read_text()

    relay.silence()
    for process in (web, worker):
        process.terminate()
    wait_for(lambda: not members_of(web) + members_of(worker), 90, "every process to end")
    assert (web.wait(), worker.wait()) == (0, 0)


@pytest.mark.postgresql
def test_another_worker_takes_over_from_one_that_froze_while_recording(processes, city, receivers):
    may_answer = threading.Event()
    receiver = receivers(lambda handler: may_answer.wait(60) and answer()(handler))
    make_endpoint(city, receiver.url, profile="simple")
    publish_in(city)
    first = processes.start("worker", "--workers", "1", STADTTOR_DATABASE_TIMEOUT="9")
    receiver.wait_for(1)

    def lock_the_delivery():
        with city_context(city):
            Delivery.objects.select_for_update().get()

    def is_recording():
        waiting = "pg_locks JOIN pg_stat_activity USING (pid) WHERE NOT granted AND datname = current_database()"
        return connection.cursor().execute(f"SELECT 1 FROM {waiting}").fetchone()

    with uncommitted(lock_the_delivery):
        may_answer.set()
        wait_for(is_recording, 60, "the worker to record")
        os.killpg(first.pid, signal.SIGSTOP)
    publish_in(city)
    processes.start("worker", "--workers", "1")

    wait_for(lambda: statuses_of(city) == ["succeeded"] * 2, 90, "both deliveries")
