"""Signals to real processes: what is in flight is recorded, and nothing is left running."""

import os
import signal
import threading
import time
from contextlib import suppress
from datetime import timedelta

import psutil
import pytest
import requests
from django.utils import timezone

from tests.support.installations import refusal_of
from tests.support.processes import members_of, wait_for
from tests.support.receiver import answer, hang
from tests.support.webhooks import deliveries_of, make_endpoint, publish_in, send_at, statuses_of


def ends(process):
    """Its exit code, once none of its processes is left."""
    wait_for(lambda: not members_of(process), 90, "every process to end")
    return process.wait()


def delivers(city):
    publish_in(city)
    wait_for(lambda: set(statuses_of(city)) == {"succeeded"}, 90, "a delivery")


def answers(server):
    try:
        return requests.get(f"{server.url}/v1/me", timeout=30).status_code == 401
    except requests.ConnectionError:
        return False


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["parent", "group"])
@pytest.mark.parametrize("command", ["worker", "serve"])
def test_on_sigterm_sends_in_flight_finish_and_are_recorded(processes, city, receivers, command, send):
    may_answer = threading.Event()
    receiver = receivers(lambda handler: may_answer.wait(60) and answer()(handler))
    make_endpoint(city, receiver.url, profile="simple")
    publish_in(city)
    process = processes.listen("serve") if command == "serve" else processes.start("worker")
    receiver.wait_for(1)

    send(process.pid, signal.SIGTERM)
    time.sleep(0.5)  # long enough for a careless stop to cut the request off
    may_answer.set()

    assert ends(process) == 0
    [delivery] = deliveries_of(city)
    assert (delivery.status, len(delivery.attempts), len(receiver.requests)) == ("succeeded", 1, 1)
    assert "Traceback" not in process.log.read_text()


def test_a_stop_during_start_up_reaches_every_web_process(processes):
    web = processes.listen("web", "--workers", "8")  # the first listens while the last are being forked

    web.terminate()

    assert ends(web) == 0
    assert "refused to gracefully stop" not in web.log.read_text()


def test_a_worker_fails_loudly_whichever_of_its_processes_is_killed(processes):
    """The parent, four that run tasks, the monitor and the pusher. The four are alike."""
    workers = {place: processes.start("worker", "--workers", "1") for place in (0, 1, 5, 6)}

    for place, worker in workers.items():
        wait_for(lambda worker=worker: len(members_of(worker)) == 7, 90)
        members_of(worker)[place].kill()

    assert [ends(worker) for worker in workers.values()] == [-signal.SIGKILL, 1, 1, 1]


@pytest.mark.parametrize("victim", ["halves", "their children"])
def test_serve_starts_again_what_was_killed_and_ends_whole(processes, city, receiver, victim):
    make_endpoint(city, receiver.url)
    server = processes.listen("serve")
    delivers(city)
    wait_for(lambda: answers(server))
    halves = psutil.Process(server.pid).children()
    assert len(halves) == 2
    victims = halves if victim == "halves" else [child for half in halves for child in half.children()]
    old = {member for one in victims for member in (one, *one.children())}

    for one in victims:
        with suppress(psutil.NoSuchProcess):
            one.kill()

    wait_for(lambda: old.isdisjoint(members_of(server)), what="orphans to end")
    wait_for(lambda: answers(server), 90, "the web half")
    delivers(city)
    server.kill()
    assert ends(server) == -signal.SIGKILL


def test_a_port_in_use_is_refused(processes, receiver):
    assert "--bind" in refusal_of(processes.run("serve", "--bind", f"127.0.0.1:{receiver.port}"))


def test_what_was_in_flight_at_a_kill_is_sent_again_once_the_lease_has_run_out(processes, city, receiver):
    make_endpoint(city, receiver.url, profile="simple")
    receiver.script = [hang]
    event = publish_in(city)
    worker = processes.start("worker", "--workers", "1")
    receiver.wait_for(1)

    processes.kill(worker)
    send_at(timezone.now() + timedelta(seconds=30))

    assert [request.event_id for request in receiver.requests] == [event.public_id] * 2
    assert statuses_of(city) == ["succeeded"]
