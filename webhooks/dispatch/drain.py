"""The drain: one django-q2 task that sends until nothing is due.

Its own thread does all the database work, in rounds: record, claim, start senders, wait. No transaction is open
during HTTP.
"""

import os
import time
import uuid
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import UUID

from django.db import DatabaseError

from tenants.context import all_cities
from tenants.processes import on_one_core
from webhooks.dispatch import claims, results
from webhooks.dispatch.batches import load_batches
from webhooks.dispatch.fairness import Shares, Turns, senders_per_endpoint
from webhooks.dispatch.lanes import OpenLane
from webhooks.dispatch.lifecycle import stop, surviving_outages
from webhooks.dispatch.wakeups import Listener

_MAX_SENDERS = 1024
_FOR_FIRSTS = _MAX_SENDERS // 2
"""Kept for endpoints that have no sender yet."""
_MAX_QUEUED = 384
"""Small enough that a backlog spreads over the workers, and is sent while it is fresh."""
_LINGER_SECONDS = 2
_ROUND_SECONDS = 0.1
_GATHER_SECONDS = 0.0003
"""Per open lane, so that many slow receivers do not cost a round for each answer."""
_RENEW_SECONDS = claims.LEASE.total_seconds() / 5


def drain(*, linger: float = _LINGER_SECONDS, core: int | None = None) -> None:
    """Send until nothing has been due for `linger` seconds, or the worker stops."""
    with all_cities(), on_one_core(core), ThreadPoolExecutor(_MAX_SENDERS) as threads:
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
        outcomes = {
            lane: lane.collect() for lane in self._lanes.values() if renewing or lane.unrecorded or not lane.in_hand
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
        # Per sender, so that a slow receiver's queue, which waits for the network and not for us, counts for little.
        queued = Shares(_MAX_QUEUED, ((lane.city_id, len(lane.queue) // lane.pace) for lane in self._lanes.values()))
        senders = Shares(_MAX_SENDERS, ((lane.city_id, lane.senders) for lane in self._lanes.values()))
        due, chosen = claims.due_lanes(self._holder) if queued.free > 0 else [], []
        allowed = senders_per_endpoint(due)
        for endpoint_id, city_id, load, _is_free in self._turns.in_order(lane for lane in due if lane.is_free):
            held = self._lanes.get(endpoint_id)
            has_room = queued.allows(city_id) and senders.allows(city_id, keeping=_FOR_FIRSTS * bool(held))
            if has_room and (not held or (not held.queue and held.room(allowed[city_id]) > 0)):
                chosen.append(endpoint_id)
                queued.take(city_id, load)
                senders.take(city_id)
                self._turns.note_served(city_id)
        if chosen:
            lanes = [self._lanes.setdefault(new.endpoint_id, new) for new in claims.lease(self._holder, chosen)]
            load_batches(lanes)
            self._start_senders(lanes, senders, allowed)

    def _start_senders(self, lanes: list[OpenLane], senders: Shares, allowed: Mapping[UUID, int]) -> None:
        """Each lane has one thread reserved already."""
        for lane in lanes:
            for started in range(min(len(lane.queue), lane.pace, lane.room(allowed[lane.city_id]))):
                if started:
                    if not senders.allows(lane.city_id, keeping=_FOR_FIRSTS):
                        break
                    senders.take(lane.city_id)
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
