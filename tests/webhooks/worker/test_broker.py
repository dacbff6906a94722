import os
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone
from django_q.signing import SignedPackage

from tenants import jobs
from tests.support.webhooks import make_endpoint, publish_in
from webhooks.worker import broker


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="only Linux keeps threads to a core")
def test_each_send_loop_of_a_worker_gets_a_core_of_its_own_and_gives_it_back(city, receiver, monkeypatch):
    allowed, used = os.sched_getaffinity(0), []
    monkeypatch.setattr(broker, "_BUSY_SECONDS", 0)
    monkeypatch.setattr(broker, "run_send_loop", lambda: used.append(os.sched_getaffinity(0)))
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
