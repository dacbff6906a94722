import os
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil
import pytest
import requests

from tenants.runtime import cores
from tenants.runtime.cores import better_core, on_any_core, on_one_core
from tests.support.processes import wait_for

on_several_cores = pytest.mark.skipif(
    not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)


@pytest.mark.parametrize(
    ("own_use", "use", "best"),
    [
        (1.0, {0: 1.0, 1: 0.0}, 0),
        (0.5, {0: 1.0, 1: 1.0}, 0),
        (0.5, {0: 1.0, 1: 0.4}, 0),
        (0.5, {0: 1.0, 1: 0.2, 2: 0.0}, 2),
        (0.5, {}, 0),
    ],
    ids=["alone on it", "all are busy", "hardly quieter", "crowded", "not yet known"],
)
def test_a_process_leaves_its_core_only_for_one_that_others_use_clearly_less(own_use, use, best):
    assert better_core(0, own_use, use) == best


@on_several_cores
def test_all_threads_keep_to_one_core_except_while_one_is_freed_and_all_are_free_afterwards():
    allowed, may_end = os.sched_getaffinity(0), threading.Event()
    other = threading.Thread(target=may_end.wait, daemon=True)
    other.start()

    with on_one_core(1):
        with on_any_core():
            assert (os.sched_getaffinity(0), len(os.sched_getaffinity(other.native_id))) == (allowed, 1)
        assert os.sched_getaffinity(0) == os.sched_getaffinity(other.native_id) == {sorted(allowed)[1]}

    with on_any_core():
        pass
    assert os.sched_getaffinity(0) == os.sched_getaffinity(other.native_id) == allowed
    may_end.set()


@on_several_cores
def test_a_busy_process_moves_away_from_a_core_that_another_fills(monkeypatch):
    """Other tests may keep the second core busy, so that one is reported as idle."""
    first, second, *_others = sorted(os.sched_getaffinity(0))
    measured = cores._idle_seconds
    monkeypatch.setattr(cores, "_idle_seconds", lambda: {first: measured()[first], second: cores.time.monotonic()})
    monkeypatch.setattr(cores, "_SECONDS_BETWEEN_LOOKS", 0.1)

    def has_moved():
        sum(range(1_000_000))
        return os.sched_getaffinity(0) == {second}

    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
        try:
            os.sched_setaffinity(hog.pid, [first])
            with on_one_core(0):
                assert wait_for(has_moved, what="the move")
        finally:
            hog.kill()


@on_several_cores
def test_the_watcher_outlives_a_time_without_free_file_descriptors(monkeypatch):
    looks, limits = [], resource.getrlimit(resource.RLIMIT_NOFILE)
    monkeypatch.setattr(cores, "_SECONDS_BETWEEN_LOOKS", 0.01)
    monkeypatch.setattr(cores, "_IDLE", -1)
    monkeypatch.setattr(cores, "better_core", lambda present, _own, use: looks.append(use) or present)

    with on_one_core(0):
        wait_for(lambda: any(looks))
        resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
        try:
            wait_for(lambda: not looks[-1], what="a look that finds nothing")
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)

        assert wait_for(lambda: looks[-1], what="the next look")


@on_several_cores
def test_web_processes_start_on_different_cores_and_so_does_the_replacement_of_a_killed_one(processes):
    web = processes.listen("web", "--workers", "2")

    def cores_by_process(without=None):
        with suppress(psutil.NoSuchProcess):
            found = {child.pid: tuple(child.cpu_affinity()) for child in psutil.Process(web.pid).children()}
            return without not in found and [len(one) for one in found.values()] == [1, 1] and found

    first = wait_for(cores_by_process, what="both processes")
    os.kill(killed := max(first), signal.SIGKILL)
    then = wait_for(lambda: cores_by_process(without=killed), what="the replacement")

    assert len(set(first.values())) == len(set(then.values())) == 2
    assert requests.get(f"{web.url}/healthz").status_code == 200
