"""`stadttor worker`: a django-q2 cluster that stops cleanly, and fails loudly.

The stock one hangs for good when an idle worker is killed, kills its tasks on a SIGTERM to the process group, and
leaves orphans when its parent dies.
"""

import logging
import os
import resource
import signal
import time
import uuid
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from django.db import connections
from django_q.cluster import Sentinel
from django_q.scheduler import scheduler

from tenants.runtime.processes import end_with_parent, on_stop_signal
from webhooks.destinations.http import transport
from webhooks.destinations.http.profiles import PROFILES
from webhooks.destinations.http.tls import tls_context
from webhooks.dispatch.lifecycle import Flag, stop
from webhooks.worker.broker import Broker

logger = logging.getLogger(__name__)

GRACE_SECONDS = max(profile.deadline for profile in PROFILES.values()) + 10
_TASK_WORKERS = 2  # so that an SMS does not wait for an import
_SCHEDULER_SECONDS = 15
_RECYCLED = -2


def run_cluster(loops: int) -> bool:
    """Run until told to stop. False if a child died: queues may then be locked for good, so only a restart helps."""
    with suppress(ValueError, OSError):  # a connection per receiver
        _soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 65536), hard))
    stop.renew()  # `serve` forks each cluster from one process, so the last one's flag is still set
    tls_context(transport.default_tls())  # loads the roots before the fork, so that no first delivery waits for them
    cluster = _Cluster(Broker(loops=loops, tasks=_TASK_WORKERS))
    on_stop_signal(stop.set)  # the children inherit this, so a signal to the whole group kills no task
    parent = os.getpid()
    os.register_at_fork(after_in_child=lambda: end_with_parent(parent, signal.SIGKILL))
    try:
        cluster.spawn_cluster()
        return cluster.watch()
    finally:
        cluster.wind_down()


class _Cluster(Sentinel):
    def __init__(self, broker: Broker) -> None:
        super().__init__(stop, Flag(), uuid.uuid4(), broker, start=False)
        self.pool_size = broker.loops.size + broker.failing_loops.size + broker.tasks.size
        self.event_out = stop

    @property
    def children(self) -> list[Any]:
        return [child for child in (*self.pool, self.monitor, self.pusher) if child]

    def watch(self) -> bool:
        schedule_at = 0.0
        while not stop.is_set():
            if time.monotonic() >= schedule_at:
                scheduler(self.broker)
                schedule_at = time.monotonic() + _SCHEDULER_SECONDS
            wait([child.sentinel for child in self.children], timeout=1)
            for child in self.children:
                if child.is_alive() or stop.is_set():
                    continue
                if child not in self.pool or _timer(child) != _RECYCLED:
                    logger.error("Process %s of the worker ended with code %s", child.pid, child.exitcode)
                    return False
                self.pool.remove(child)
                connections.close_all()
                self.spawn_worker()
        return True

    def wind_down(self) -> None:
        """Let what is running finish and be recorded. Then nothing that matters is left in any process."""
        stop.set()
        end = time.monotonic() + GRACE_SECONDS
        while time.monotonic() < end and self._is_working():
            time.sleep(0.05)
        time.sleep(0.2)  # for the monitor to take finished tasks off the queue
        for child in self.children:
            child.kill()
            child.join()
        self.broker.sign_off()

    def _is_working(self) -> bool:
        return any(worker.is_alive() and _timer(worker) > 0 for worker in self.pool)


def _timer(worker: Any) -> float:
    """Positive while it runs a task. Read without the lock, which a killed worker may hold."""
    return float(worker.timer.get_obj().value)
