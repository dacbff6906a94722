"""django-q2's ORM broker, plus a drain task whenever a delivery is due. No row is written for a drain."""

import mmap
import os
import socket
import time
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.signing import SignedPackage

from tenants.context import all_cities
from webhooks.dispatch import claims
from webhooks.dispatch.lifecycle import stop, surviving_outages
from webhooks.dispatch.wakeups import Listener
from webhooks.models import Heartbeat

HEARTBEAT = timedelta(seconds=5)
_DRAIN = "drain"
_NO_TIMEOUT = 10**8
_IDLE_SECONDS = 1
_BUSY_SECONDS = 0.1


class Slots:
    """Counts the tasks of one kind that are out. The pusher takes a slot, and the monitor gives it back."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._taken = 0
        self._returned = memoryview(mmap.mmap(-1, 8)).cast("Q")

    @property
    def in_use(self) -> int:
        return self._taken - self._returned[0]

    @property
    def has_room(self) -> bool:
        return self.in_use < self.size

    def take(self, slots: int = 1) -> None:
        self._taken += slots

    def give_back(self) -> None:
        self._returned[0] += 1


class DrainBroker(ORM):
    """Drains and ordinary tasks each have their own slots, so neither starves the other and nothing is prefetched."""

    def __init__(self, *, drains: int, tasks: int) -> None:
        super().__init__()
        self.drains, self.tasks = Slots(drains), Slots(tasks)
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._listener = Listener()
        self._tasks_at = self._heartbeat_at = 0.0

    def dequeue(self) -> list[tuple[Any, str]] | None:
        with surviving_outages():
            self._beat()
            if task := self._next_task():
                return task
            self._wait()
            return self._next_drain()
        return None

    def acknowledge(self, task_id: Any) -> None:
        if task_id == _DRAIN:
            self.drains.give_back()
            return
        self.tasks.give_back()
        with surviving_outages():
            super().acknowledge(task_id)

    def fail(self, task_id: Any) -> None:
        """Called by the pusher for a task that it cannot read."""
        self.tasks.take(-1)
        with surviving_outages():
            super().fail(task_id)

    def sign_off(self) -> None:
        with surviving_outages():
            Heartbeat.objects.filter(name=self._name).delete()

    def _beat(self) -> None:
        if time.monotonic() >= self._heartbeat_at:
            Heartbeat(self._name, timezone.now()).save()
            self._heartbeat_at = time.monotonic() + HEARTBEAT.total_seconds()

    def _next_task(self) -> list[tuple[Any, str]] | None:
        if not self.tasks.has_room or time.monotonic() < self._tasks_at:
            return None
        task: list[tuple[Any, str]] | None = super().dequeue()
        if task:
            self.tasks.take()
        else:
            self._tasks_at = time.monotonic() + _IDLE_SECONDS / 2
        return task

    def _wait(self) -> None:
        if self.drains.in_use:  # a running drain listens for itself
            self._listener.close()
            time.sleep(_BUSY_SECONDS)
        else:
            self._listener.wait(_BUSY_SECONDS if self.tasks.in_use else _IDLE_SECONDS)

    def _next_drain(self) -> list[tuple[Any, str]] | None:
        if not self.drains.has_room or stop.is_set():
            return None
        with all_cities():
            # A further drain is worth starting only for what the running ones have left waiting.
            if not claims.due_lanes(overdue=timedelta(seconds=_BUSY_SECONDS if self.drains.in_use else 0)):
                return None
        self.drains.take()
        return [(_DRAIN, self._drain_package)]

    @cached_property
    def _drain_package(self) -> str:
        task = {"id": "0" * 32, "name": _DRAIN, "func": "webhooks.dispatch.drain.drain", "args": (), "kwargs": {}}
        return str(
            SignedPackage.dumps({**task, "started": timezone.now(), "timeout": _NO_TIMEOUT, "ack_failure": True})
        )
