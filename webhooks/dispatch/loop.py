"""The send loop: one django-q2 task that sends until nothing is due.

Its own thread does all the database work, in rounds: claim, load, start senders, record, wait. No transaction is open
while a request is.
"""

import os
import time
import uuid
from collections import deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from django.db import DatabaseError, Error

from tenants.context import all_cities
from tenants.db import clock
from webhooks.dispatch import claiming, disabling, loading, recording
from webhooks.dispatch.claiming import LEASE, DueEndpoint
from webhooks.dispatch.fairness import MAX_SENDERS, Capacity
from webhooks.dispatch.finding import SURVEY_SECONDS, Finder
from webhooks.dispatch.lifecycle import stop, surviving_outages
from webhooks.dispatch.queues import EndpointQueue
from webhooks.dispatch.wakeups import Listener

_LINGER_SECONDS = 2
_KEEP_SECONDS = 0.25
"""How long an idle endpoint stays leased, so that a stream of events does not cost a lease for each."""
_RECORD_SECONDS = 0.05
_RECORD_COUNT = 256
"""A plain endpoint's outcomes wait for one of these two, so that many share a commit."""
_BUSY_ROUND_SECONDS = _RECORD_SECONDS / 2
_GATHER_SECONDS = 0.0003
"""A pause per busy endpoint, so that many slow receivers do not cost a round for each answer."""
_RENEW_AFTER, _RENEW_BY = LEASE / 5, LEASE / 3
_RENEWED_AT_ONCE = 16
"""Between those two times. Hundreds in one go would hold up every new event."""


def run_send_loop(*, linger: float = _LINGER_SECONDS) -> None:
    """Send until nothing has been due for `linger` seconds, or the worker stops."""
    with all_cities(), ThreadPoolExecutor(MAX_SENDERS) as threads:
        _SendLoop(threads, linger).run()


class _SendLoop:
    def __init__(self, threads: ThreadPoolExecutor, linger: float) -> None:
        self._threads, self._linger = threads, linger
        self._holder = uuid.uuid4().hex
        self._held: dict[UUID, EndpointQueue] = {}
        self._active: dict[EndpointQueue, None] = {}
        """The held queues that a round looks at. The others only wait for their receivers, and so cost nothing."""
        self._capacity, self._finder = Capacity(self._held), Finder(self._holder)
        self._listener, self._pipe = Listener(), _WakeupPipe()
        self._ended: deque[EndpointQueue] = deque()
        """An entry for each sender that has ended."""
        self._recorded_at = 0.0

    def run(self) -> None:
        busy_at = time.monotonic()
        try:
            while True:
                is_last = not self._held and time.monotonic() - busy_at >= self._linger
                with surviving_outages():  # outcomes stay in hand until they are written
                    is_last &= not self._round(must_survey=is_last)
                if not self._held and (is_last or stop.is_set()):
                    return
                if self._held:
                    busy_at = time.monotonic()
                if self._held or time.monotonic() - busy_at < self._linger:
                    self._wait()
        finally:
            self._threads.shutdown()
            self._pipe.close()
            with suppress(DatabaseError):
                self._listener.close()

    def _round(self, *, must_survey: bool) -> bool:
        """Whether it found something due."""
        now, found = clock.now(), False
        try:
            self._collect(now)
            if any(self._must_be_recorded(queue, now) for queue in self._active):
                self._record(now)
            if not stop.is_set():
                found = self._start_more(now, must_survey=must_survey)
            # Otherwise after the sending has begun, which then need not wait for this commit.
            has_many = sum(len(queue.unrecorded) for queue in self._active) >= _RECORD_COUNT
            if has_many or time.monotonic() >= self._recorded_at + _RECORD_SECONDS:
                self._record(now)
        except Error:  # a lease may or may not have been given up
            self._doubt_leases(self._held.values())
            raise
        return found

    def _wait(self) -> None:
        is_busy = self._active or self._finder.has_line
        longest = _BUSY_ROUND_SECONDS if is_busy else SURVEY_SECONDS
        pause = min(len(self._active), 50) * _GATHER_SECONDS
        with surviving_outages():
            woken = self._listener.wait(pause) if pause >= 0.001 else set()
            if woken == set():
                until_survey = longest if is_busy or stop.is_set() else self._finder.survey_at - time.monotonic()
                woken = self._listener.wait(min(longest, until_survey), [self._pipe.reading_end])
            self._note_woken(woken)
        self._pipe.clear()

    def _note_woken(self, woken: set[UUID] | None) -> None:
        if woken is None:
            self._finder.survey_soon()
        now = clock.estimate()
        for endpoint_id in self._held if woken is None else woken:
            if queue := self._held.get(endpoint_id):
                queue.may_have_more, self._active[queue] = True, None
            if not (queue and self._is_plain(queue, now)):
                self._finder.look_at([endpoint_id])

    def _collect(self, now: datetime) -> None:
        """Bring the active queues up to date."""
        while self._ended:
            self._capacity.give_back_sender(queue := self._ended.popleft())
            if self._held.get(queue.endpoint_id) is queue:
                self._active[queue] = None
        for queue in list(self._active):
            queue.drop_leftovers(even_fresh=stop.is_set())
            if queue.senders and not queue.waiting and not queue.unrecorded:
                has_all = self._is_plain(queue, now) and not queue.may_have_more
                if has_all or self._capacity.is_saturated(queue):
                    del self._active[queue]

    def _is_plain(self, queue: EndpointQueue, now: datetime) -> bool:
        """Such a queue is filled again without asking whether it is due or still leased."""
        return queue.is_plain(now) and now - queue.leased_at < _RENEW_BY

    def _must_be_recorded(self, queue: EndpointQueue, now: datetime) -> bool:
        return bool(queue.unrecorded or not queue.in_hand) and (stop.is_set() or not self._is_plain(queue, now))

    def _lingers(self, queue: EndpointQueue, now: datetime) -> bool:
        """One with a backlog is given up if it did not get its turn, so that another loop can take it."""
        is_recent = time.monotonic() - queue.moved_at < min(_KEEP_SECONDS, self._linger)
        return is_recent and queue.is_plain(now) and not queue.may_have_more and not stop.is_set()

    def _doubt_leases(self, queues: Iterable[EndpointQueue]) -> None:
        for queue in queues:
            queue.leased_at = min(queue.leased_at, clock.estimate() - LEASE)

    def _to_renew(self, now: datetime) -> set[EndpointQueue]:
        soon, late = now - _RENEW_AFTER, now - _RENEW_BY
        old = sorted((one for one in self._held.values() if one.leased_at < soon), key=lambda one: one.leased_at)
        return {queue for place, queue in enumerate(old) if place < _RENEWED_AT_ONCE or queue.leased_at < late}

    def _record(self, now: datetime) -> None:
        renewing = self._to_renew(now)
        changed = [one for one in self._active if one.unrecorded or not (one.in_hand or self._lingers(one, now))]
        busy_endpoints = sum(bool(queue.unrecorded) for queue in changed)
        reports = {
            queue: queue.report(
                busy_endpoints, self._capacity.share_of(queue.city_id), lingers=self._lingers(queue, now)
            )
            for queue in renewing.union(changed)
        }
        if not reports:
            return
        disabling.disable_endpoints(reports)
        renewed = recording.record(self._holder, reports, tidy=renewing)
        self._recorded_at = time.monotonic()
        for queue, report in reports.items():
            queue.forget(report)
            self._active[queue] = None
            if (queue.may_have_more and queue not in renewed) or not queue.is_plain(now):
                self._finder.look_at([queue.endpoint_id])
                self._pipe.wake()
            if queue not in renewed:
                self._give_up(queue)
            elif queue in renewing:
                queue.leased_at, queue.may_have_more = now, True  # a retry may have come due
            self._start_senders(queue, was_admitted=False)

    def _give_up(self, queue: EndpointQueue) -> None:
        """Its lease has ended, or was lost."""
        queue.drop_leftovers(even_fresh=True)
        self._doubt_leases([queue])
        if not queue.in_hand:
            del self._held[queue.endpoint_id], self._active[queue]

    def _start_more(self, now: datetime, *, must_survey: bool) -> bool:
        if not self._capacity.has_space_beside(self._active):
            return True
        due = self._find(now, must_survey=must_survey)
        plain = {one.endpoint_id: one for one in self._active if one.may_have_more and self._is_plain(one, now)}
        for queue in sorted(plain.values(), key=lambda one: one.moved_at):
            schedule = queue.schedule
            due[queue.endpoint_id] = DueEndpoint(
                queue.endpoint_id, queue.city_id, schedule.prefetch, schedule.concurrency
            )
        chosen, passed_over = self._capacity.admit(due.values())
        self._finder.put_back(one for one in passed_over if one not in plain)
        queues = [plain[one] for one in chosen if one in plain]
        if to_lease := [one for one in chosen if one not in plain]:
            queues += [self._held.setdefault(new.endpoint_id, new) for new in claiming.lease(self._holder, to_lease)]
        self._active.update(dict.fromkeys(queues))
        if queues:
            loading.fill(queues)
        for queue in queues:
            self._start_senders(queue, was_admitted=True)
            if queue.unrecorded or not queue.in_hand:
                self._pipe.wake()
        return bool(due)

    def _find(self, now: datetime, *, must_survey: bool) -> dict[UUID, DueEndpoint]:
        due = []
        if must_survey or time.monotonic() >= self._finder.survey_at:
            due = self._finder.survey()
            self._capacity.share_out(due)
            self._finder.look_at(queue.endpoint_id for queue in self._active if not self._is_plain(queue, now))
        return {endpoint.endpoint_id: endpoint for endpoint in (*due, *self._finder.look())}

    def _start_senders(self, queue: EndpointQueue, *, was_admitted: bool) -> None:
        for _ in range(self._capacity.take_senders(queue, was_admitted=was_admitted) if queue.waiting else 0):
            queue.add_sender()
            self._threads.submit(self._send, queue)

    def _send(self, queue: EndpointQueue) -> None:
        queue.send_all()
        self._ended.append(queue)
        self._pipe.wake()


class _WakeupPipe:
    """Ends the loop's wait when there is something to do."""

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
