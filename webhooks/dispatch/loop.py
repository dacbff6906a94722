"""The send loop: one django-q2 task that sends until nothing is due.

Its own thread does all the database work, in rounds: record, claim, load, start senders, wait. No transaction is open
while a request is.
"""

import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import UUID

from django.db import DatabaseError

from tenants.context import all_cities
from webhooks.dispatch import claiming, disabling, loading, recording
from webhooks.dispatch.fairness import MAX_SENDERS, Capacity, RoundRobin
from webhooks.dispatch.lifecycle import stop, surviving_outages
from webhooks.dispatch.queues import EndpointQueue
from webhooks.dispatch.wakeups import Listener

_LINGER_SECONDS = 2
_ROUND_SECONDS = 0.1
_GATHER_SECONDS = 0.0003
"""A pause per leased endpoint, so that many slow receivers do not cost a round for each answer."""
_RENEW_SECONDS = claiming.LEASE.total_seconds() / 5


def run_send_loop(*, linger: float = _LINGER_SECONDS) -> None:
    """Send until nothing has been due for `linger` seconds, or the worker stops."""
    with all_cities(), ThreadPoolExecutor(MAX_SENDERS) as threads:
        _SendLoop(threads).run(linger)


class _SendLoop:
    def __init__(self, threads: ThreadPoolExecutor) -> None:
        self._threads = threads
        self._holder = uuid.uuid4().hex
        self._queues: dict[UUID, EndpointQueue] = {}
        self._round_robin = RoundRobin()
        self._listener = Listener()
        self._pipe = _WakeupPipe()
        self._renewed_at = time.monotonic()

    def run(self, linger: float) -> None:
        busy_at = time.monotonic()
        try:
            while True:
                self._round()
                if self._queues:
                    busy_at = time.monotonic()
                elif stop.is_set() or time.monotonic() - busy_at >= linger:
                    return
                self._wait()
        finally:
            self._threads.shutdown()
            self._pipe.close()
            with suppress(DatabaseError):
                self._listener.close()

    def _round(self) -> None:
        with surviving_outages():  # outcomes stay in hand until they are written
            self._record()
            if not stop.is_set():
                self._start_more()

    def _wait(self) -> None:
        time.sleep(min(len(self._queues), 50) * _GATHER_SECONDS)
        with surviving_outages():
            self._listener.wait(_ROUND_SECONDS, [self._pipe.reading_end])
        self._pipe.clear()

    def _record(self) -> None:
        for queue in self._queues.values():
            queue.drop_leftovers(even_fresh=stop.is_set())
        renewing = time.monotonic() - self._renewed_at > _RENEW_SECONDS
        busy_endpoints = sum(bool(queue.unrecorded) for queue in self._queues.values())
        reports = {
            queue: queue.report(busy_endpoints)
            for queue in self._queues.values()
            if renewing or queue.unrecorded or not queue.in_hand
        }
        disabling.disable_endpoints(reports)
        still_leased = recording.record(self._holder, reports, tidy=renewing) if reports else set()
        if renewing:
            self._renewed_at = time.monotonic()
        for queue, report in reports.items():
            queue.forget(report)
            if queue not in still_leased:
                queue.drop_leftovers(even_fresh=True)
                if not queue.in_hand:
                    del self._queues[queue.endpoint_id]

    def _start_more(self) -> None:
        capacity = Capacity(self._queues)
        if capacity.is_full:
            return
        if chosen := capacity.admit(claiming.due_endpoints(self._holder), self._round_robin):
            queues = [self._queues.setdefault(new.endpoint_id, new) for new in claiming.lease(self._holder, chosen)]
            loading.fill(queues)
            for queue in queues:
                for _ in range(capacity.take_senders(queue)):
                    queue.add_sender()
                    self._threads.submit(self._send, queue)
                if queue.unrecorded or not queue.in_hand:
                    self._pipe.wake()

    def _send(self, queue: EndpointQueue) -> None:
        queue.send_all()
        self._pipe.wake()


class _WakeupPipe:
    """Ends the loop's wait when there is something to record."""

    def __init__(self) -> None:
        self.reading_end, self._writing_end = os.pipe()
        os.set_blocking(self.reading_end, False)
        self._is_awake = False

    def wake(self) -> None:
        if not self._is_awake:
            self._is_awake = True
            os.write(self._writing_end, b".")

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self.reading_end, 4096)
        self._is_awake = False

    def close(self) -> None:
        os.close(self.reading_end)
        os.close(self._writing_end)
