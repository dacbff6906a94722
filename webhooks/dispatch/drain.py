"""The drain: one django-q2 task that sends until nothing is due.

Its own thread does all the database work, in rounds: record, claim, start senders, wait. No transaction is open
during HTTP.
"""

import os
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import UUID

from django.db import DatabaseError

from tenants.context import all_cities
from tenants.runtime.processes import on_one_core
from webhooks.dispatch import claims, results
from webhooks.dispatch.batches import load_batches
from webhooks.dispatch.fairness import MAX_SENDERS, Room, Turns
from webhooks.dispatch.lanes import OpenLane
from webhooks.dispatch.lifecycle import stop, surviving_outages
from webhooks.dispatch.wakeups import Listener

_LINGER_SECONDS = 2
_ROUND_SECONDS = 0.1
_GATHER_SECONDS = 0.0003
"""Per open lane, so that many slow receivers do not cost a round for each answer."""
_RENEW_SECONDS = claims.LEASE.total_seconds() / 5


def drain(*, linger: float = _LINGER_SECONDS, core: int | None = None) -> None:
    """Send until nothing has been due for `linger` seconds, or the worker stops."""
    with all_cities(), on_one_core(core), ThreadPoolExecutor(MAX_SENDERS) as threads:
        _Drain(threads).run(linger)


class _Drain:
    def __init__(self, threads: ThreadPoolExecutor) -> None:
        self._threads = threads
        self._holder = uuid.uuid4().hex
        self._lanes: dict[UUID, OpenLane] = {}
        self._turns = Turns()
        self._listener = Listener()
        self._renewed_at = time.monotonic()
        self._bell, self._bell_pull = os.pipe()  # a sender that runs out of work rings it
        self._has_rung = False
        os.set_blocking(self._bell, False)

    def run(self, linger: float) -> None:
        busy_at = time.monotonic()
        try:
            while True:
                self._round()
                if self._lanes:
                    busy_at = time.monotonic()
                elif stop.is_set() or time.monotonic() - busy_at >= linger:
                    return
                self._wait()
        finally:
            self._threads.shutdown()
            os.close(self._bell)
            os.close(self._bell_pull)
            with suppress(DatabaseError):
                self._listener.close()

    def _round(self) -> None:
        with surviving_outages():  # outcomes stay in hand until they are written
            self._record()
            if not stop.is_set():
                self._claim()

    def _wait(self) -> None:
        time.sleep(min(len(self._lanes), 50) * _GATHER_SECONDS)
        with surviving_outages():
            self._listener.wait(_ROUND_SECONDS, [self._bell])
        with suppress(BlockingIOError):
            os.read(self._bell, 4096)
        self._has_rung = False

    def _record(self) -> None:
        for lane in self._lanes.values():
            lane.drop_stale(everything=stop.is_set())
        renewing = time.monotonic() - self._renewed_at > _RENEW_SECONDS
        active = sum(bool(lane.unrecorded) for lane in self._lanes.values())
        outcomes = {
            lane: lane.collect(active)
            for lane in self._lanes.values()
            if renewing or lane.unrecorded or not lane.in_hand
        }
        kept = results.record(self._holder, outcomes) if outcomes else set()
        if renewing:
            self._renewed_at = time.monotonic()
        for lane, recorded in outcomes.items():
            lane.forget(recorded)
            if lane not in kept:
                lane.drop_stale(everything=True)
                if not lane.in_hand:
                    del self._lanes[lane.endpoint_id]

    def _claim(self) -> None:
        room = Room(self._lanes)
        if room.is_full:
            return
        due = claims.due_lanes(self._holder)
        if chosen := room.admit(due, self._turns):
            lanes = [self._lanes.setdefault(new.endpoint_id, new) for new in claims.lease(self._holder, chosen)]
            load_batches(lanes)
            for lane in lanes:
                for _ in range(room.take_senders(lane)):
                    lane.add_sender()
                    self._threads.submit(self._send, lane)
                if lane.unrecorded:
                    self._ring()

    def _send(self, lane: OpenLane) -> None:
        lane.send_all()
        self._ring()

    def _ring(self) -> None:
        if not self._has_rung:
            self._has_rung = True
            os.write(self._bell_pull, b".")
