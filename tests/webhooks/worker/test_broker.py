import os
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from django_q.signing import SignedPackage

from tenants import jobs
from tenants.context import city_context
from tests.support.webhooks import make_endpoint, publish_in
from webhooks.worker import broker, loop_tasks


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux keeps threads to a core")
def test_each_send_loop_of_a_worker_gets_a_core_of_its_own_and_gives_it_back(city, receiver, monkeypatch):
    allowed, used = os.sched_getaffinity(0), []
    monkeypatch.setattr(broker, "_BUSY_SECONDS", 0)
    monkeypatch.setattr(loop_tasks, "run_send_loop", lambda: used.append(os.sched_getaffinity(0)))
    make_endpoint(city, receiver.url)
    publish_in(city)
    handing_out = broker.Broker(loops=2, tasks=1)

    for _ in range(2):
        [(_receipt, package)] = handing_out._next_loop()
        task = SignedPackage.loads(package)
        task["func"](*task["args"])

    assert [len(cores) for cores in used] == [1, 1]
    assert len(used[0] | used[1]) == min(2, len(allowed))
    assert (handing_out._next_loop(), os.sched_getaffinity(0)) == (None, allowed)


def test_a_task_from_a_machine_whose_clock_is_ahead_is_handed_out_at_once_and_only_once(db):
    with time_machine.travel(timezone.now() + timedelta(seconds=120)):
        jobs.run_soon(os.getpid)

    [(_receipt, package)] = broker.Broker(loops=1, tasks=1)._next_task()

    assert SignedPackage.loads(package)["func"] == "posix.getpid"
    assert broker.Broker(loops=1, tasks=1)._next_task() is None


def handed_out(by):
    [(receipt, package)] = by._next_task()
    task = SignedPackage.loads(package)
    return receipt, (task["func"], *task["args"])


def test_a_job_that_hangs_leaves_a_slot_for_the_others_and_runs_again_afterwards(db):
    handing_out = broker.Broker(loops=1, tasks=2)
    jobs.run_soon(os.getpid)
    hanging, _call = handed_out(handing_out)
    jobs.run_soon(os.getpid)
    jobs.run_soon(os.getcwd)

    other, call = handed_out(handing_out)
    handing_out.acknowledge(other)
    assert (call, handing_out._next_task()) == (("posix.getcwd",), None)

    handing_out.acknowledge(hanging)
    assert handed_out(handing_out)[1] == ("posix.getpid",)


def test_one_run_serves_equal_nudges_but_not_those_of_another_city_or_with_arguments(city, other_city):
    for each in (city, other_city, city):
        with city_context(each):
            jobs.run_soon(os.getpid)
    for _ in range(2):
        jobs.run_soon(os.fspath, "a")
    handing_out, calls = broker.Broker(loops=1, tasks=2), []

    while handing_out.get_connection().exists():
        receipt, call = handed_out(handing_out)
        handing_out.acknowledge(receipt)
        calls.append(call[1:])

    assert calls == [(city.id, "posix.getpid"), (other_city.id, "posix.getpid"), ("a",), ("a",)]
