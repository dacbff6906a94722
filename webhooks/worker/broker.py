"""django-q2's ORM broker, plus a send loop as a task whenever a delivery is due. No row is written for that task."""

import mmap
import os
import random
import socket
import time
from datetime import timedelta
from typing import NamedTuple

from django_q.conf import Conf

from tenants.context import all_cities
from tenants.db import clock
from tenants.jobs import Queue
from webhooks.dispatch import claiming
from webhooks.dispatch.lifecycle import stop, surviving_outages
from webhooks.dispatch.wakeups import Listener
from webhooks.models import Heartbeat
from webhooks.worker.loop_tasks import loop_task

HEARTBEAT = timedelta(seconds=5)
_IDLE_SECONDS = 1
_BUSY_SECONDS = 0.1
_CLOCK_TOLERANCE = timedelta(hours=3)
"""A new task's `lock` is the time by the clock of the machine that queued it, which may be ahead by this much."""


class Slots:
    """Room for the tasks of one kind. The pusher takes a slot and the monitor frees it, so they are shared memory."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._taken = mmap.mmap(-1, size)

    @property
    def in_use(self) -> int:
        return sum(self._taken[:])

    @property
    def has_room(self) -> bool:
        return self.in_use < self.size

    def is_taken(self, slot: int) -> bool:
        return bool(self._taken[slot])

    def take(self) -> int:
        slot = self._taken[:].index(0)
        self._taken[slot] = 1
        return slot

    def free(self, slot: int) -> None:
        self._taken[slot] = 0


class Receipt(NamedTuple):
    """What django-q2 hands back when a task has ended."""

    slot: int
    row_id: int | None = None
    """A send loop has none."""
    failing: bool = False


class Broker(Queue):
    """Both kinds of send loop and ordinary tasks have separate slots, so none starves and nothing is prefetched."""

    def __init__(self, *, loops: int, tasks: int) -> None:
        super().__init__()
        self.loops, self.failing_loops, self.tasks = Slots(loops), Slots(1), Slots(tasks)
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        # Drawn by chance, so that the workers on one host spread over its cores. Their process ids may be equal.
        self._first_core = random.randrange(2**16)
        self._listener = Listener()
        self._jobs: dict[int, str] = {}
        """By slot."""
        self._tasks_at = self._failing_at = self._heartbeat_at = 0.0
        self._has_just_started_loop = False

    def dequeue(self) -> list[tuple[Receipt, str]] | None:
        with surviving_outages():
            self._beat()
            if task := self._next_task():
                return task
            self._wait()
            task = self._next_loop()
            self._has_just_started_loop = bool(task)
            return task or self._next_failing_loop()
        return None

    def acknowledge(self, receipt: Receipt) -> None:
        if receipt.row_id is None:
            (self.failing_loops if receipt.failing else self.loops).free(receipt.slot)
            return
        self.tasks.free(receipt.slot)
        with surviving_outages():
            self.delete(receipt.row_id)

    fail = acknowledge  # for a task that cannot be read

    def sign_off(self) -> None:
        with surviving_outages():
            Heartbeat.objects.filter(name=self._name).delete()

    def _beat(self) -> None:
        if time.monotonic() >= self._heartbeat_at:
            Heartbeat(self._name, clock.now()).save()
            self._heartbeat_at = time.monotonic() + HEARTBEAT.total_seconds()

    def _next_task(self) -> list[tuple[Receipt, str]] | None:
        """One task of each job runs at a time, so that a job which hangs leaves a slot for the others."""
        running = {slot: job for slot, job in self._jobs.items() if self.tasks.is_taken(slot)}
        if running != self._jobs:  # the same job may be waiting to run again
            self._jobs, self._tasks_at = running, 0
        if not self.tasks.has_room or time.monotonic() < self._tasks_at:
            return None
        horizon = clock.now() + _CLOCK_TOLERANCE
        waiting = self.get_connection().filter(lock__lt=horizon)
        for job in running.values():
            waiting = waiting.exclude(key__startswith=job)
        if row := waiting.first():
            if not waiting.filter(pk=row.pk).update(lock=horizon + timedelta(seconds=Conf.RETRY)):
                return None
            job, space, _what_for = row.key.partition(" ")
            if space:  # rows that version 1.0.0 stored all have one key, without a space
                waiting.filter(key=row.key).delete()
            self._jobs[slot := self.tasks.take()] = f"{job} "
            return [(Receipt(slot, row.pk), row.payload)]
        self._tasks_at = time.monotonic() + _IDLE_SECONDS / 2
        return None

    def _wait(self) -> None:
        if self.loops.in_use:  # a running loop listens for itself
            self._listener.close()
            time.sleep(0 if self._has_just_started_loop else _BUSY_SECONDS)  # a backlog may need the next one too
        else:
            self._listener.wait(_BUSY_SECONDS if self.tasks.in_use or self.failing_loops.in_use else _IDLE_SECONDS)

    def _next_loop(self) -> list[tuple[Receipt, str]] | None:
        if not self.loops.has_room or stop.is_set():
            return None
        with all_cities():
            # A further loop is worth starting only for what the running ones have left waiting.
            due = claiming.due_endpoints(overdue=timedelta(seconds=_BUSY_SECONDS if self.loops.in_use else 0))
        spoken_for = 1 if self._has_just_started_loop else 0  # that loop has yet to lease anything
        if len(due) <= spoken_for:
            return None
        slot = self.loops.take()
        return [(Receipt(slot), loop_task(self._first_core + slot, failing=False))]

    def _next_failing_loop(self) -> list[tuple[Receipt, str]] | None:
        if not self.failing_loops.has_room or stop.is_set() or time.monotonic() < self._failing_at:
            return None
        self._failing_at = time.monotonic() + _IDLE_SECONDS / 2
        with all_cities():
            if not claiming.due_endpoints(failing=True):
                return None
        core = self._first_core - 1  # the one that the other loops take last
        return [(Receipt(self.failing_loops.take(), failing=True), loop_task(core, failing=True))]
