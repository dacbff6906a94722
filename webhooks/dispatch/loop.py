"""The send loop: one django-q2 task that sends until nothing is due.

Its own thread does all the database work, in rounds: claim, load, start senders, record, wait. No transaction is open
while a request is.
"""

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from uuid import UUID

from django.db import DatabaseError, Error

from tenants.context import all_cities
from tenants.db import clock
from webhooks.dispatch import loading
from webhooks.dispatch.alarm import Alarm
from webhooks.dispatch.claiming import DueEndpoint
from webhooks.dispatch.fairness import MAX_SENDERS, Capacity
from webhooks.dispatch.finding import SURVEY_SECONDS, Finder
from webhooks.dispatch.holdings import RECORD_SECONDS, Holdings
from webhooks.dispatch.lifecycle import stop, surviving_outages
from webhooks.dispatch.queues import EndpointQueue
from webhooks.dispatch.wakeups import Listener

_LINGER_SECONDS = 2
_BUSY_ROUND_SECONDS = RECORD_SECONDS / 2
_GATHER_SECONDS = 0.0003
"""A pause per busy endpoint, so that many slow receivers do not cost a round for each answer."""


def run_send_loop(*, failing: bool = False, linger: float = _LINGER_SECONDS) -> None:
    """Send until nothing has been due for `linger` seconds, or the worker stops.

    A loop serves either the failing endpoints or the others, so that no healthy one waits for the former's handshakes.
    """
    with all_cities(), ThreadPoolExecutor(MAX_SENDERS) as threads:
        _SendLoop(threads, linger, failing=failing).run()


class _SendLoop:
    def __init__(self, threads: ThreadPoolExecutor, linger: float, *, failing: bool) -> None:
        self._threads, self._linger, self._failing = threads, linger, failing
        self._held = Holdings(keeps_idle=linger > 0 and not failing, failing=failing)
        self._capacity, self._finder = Capacity(self._held.queues), Finder(self._held.holder, failing=failing)
        self._listener, self._alarm = Listener(), Alarm()
        self._ended: deque[EndpointQueue] = deque()
        """An entry for each sender that has ended."""
        self._busy_at = time.monotonic()

    def run(self) -> None:
        try:
            while True:
                is_last = self._has_lingered()
                with surviving_outages():  # outcomes stay in hand until they are written
                    is_last &= not self._round(must_survey=is_last)
                if self._held.queues:
                    self._busy_at = time.monotonic()
                elif is_last or stop.is_set():
                    return
                if not self._has_lingered():
                    self._wait()
        finally:
            self._threads.shutdown()
            self._alarm.close()
            with suppress(DatabaseError):
                self._listener.close()

    def _has_lingered(self) -> bool:
        return not self._held.queues and time.monotonic() - self._busy_at >= self._linger

    def _round(self, *, must_survey: bool) -> bool:
        """Whether it loaded for any endpoint. One that is due need not be one that can be leased."""
        now, is_stopping = clock.now(), stop.is_set()
        self._held.keeps_idle &= not is_stopping
        try:
            self._collect(is_stopping=is_stopping)
            if is_stopping or self._held.must_record_first(now):
                self._record(now)
            has_loaded = not stop.is_set() and self._start_more(now, must_survey=must_survey)
            if self._held.is_time_to_record():  # after the sending has begun, which then need not wait for this commit
                self._record(now)
        except Error:  # a lease may or may not have been given up
            self._held.doubt_leases()
            raise
        return has_loaded

    def _collect(self, *, is_stopping: bool) -> None:
        """Bring the active queues up to date."""
        ended = [self._ended.popleft() for _ in range(len(self._ended))]
        for queue in ended:
            self._capacity.give_back_sender(queue)
        self._held.activate(ended)
        for queue in list(self._held.active):
            queue.drop_leftovers(even_fresh=is_stopping)
            is_all_in_flight = queue.senders and not queue.waiting and not queue.unrecorded
            if is_all_in_flight and (not queue.may_have_more or self._capacity.is_saturated(queue)):
                del self._held.active[queue]

    def _record(self, now: datetime) -> None:
        for queue in self._held.record(now, self._capacity.share_of):
            if not queue.is_plain(now) or (queue.may_have_more and queue.endpoint_id not in self._held.queues):
                self._finder.look_at([queue.endpoint_id])
                self._alarm.ring()
            self._start_senders(queue, was_admitted=False)

    def _start_more(self, now: datetime, *, must_survey: bool) -> bool:
        active = self._held.active
        if not self._capacity.has_space_beside(active):
            return False
        due = self._find(now, must_survey=must_survey)
        plain = {one.endpoint_id: one for one in active if one.may_have_more and self._held.is_plain(one, now)}
        for queue in sorted(plain.values(), key=lambda one: one.moved_at):
            due[queue.endpoint_id] = DueEndpoint.of(queue)
        chosen, passed_over = self._capacity.admit(due.values())
        self._finder.put_back(one for one in passed_over if one not in plain)
        queues = [plain[one] for one in chosen if one in plain]
        queues += self._held.lease([one for one in chosen if one not in plain])
        if queues:
            loading.fill(queues)
        for queue in queues:
            self._start_senders(queue, was_admitted=True)
            if queue.unrecorded or not queue.in_hand:
                self._alarm.ring()
        return bool(queues)

    def _find(self, now: datetime, *, must_survey: bool) -> dict[UUID, DueEndpoint]:
        due, can_help = [], self._capacity.can_help()
        if must_survey or time.monotonic() >= self._finder.survey_at:
            due = self._finder.survey(can_help=can_help)
            self._capacity.share_out(due)
            self._finder.look_at(one.endpoint_id for one in self._held.active if not self._held.is_plain(one, now))
        return {endpoint.endpoint_id: endpoint for endpoint in (*due, *self._finder.look(can_help=can_help))}

    def _start_senders(self, queue: EndpointQueue, *, was_admitted: bool) -> None:
        for _ in range(self._capacity.take_senders(queue, was_admitted=was_admitted) if queue.waiting else 0):
            queue.add_sender()
            self._threads.submit(self._send, queue)

    def _send(self, queue: EndpointQueue) -> None:
        queue.send_all()
        self._ended.append(queue)
        self._alarm.ring()

    def _wait(self) -> None:
        if self._failing:  # it does not listen, or every healthy endpoint's event would cost it a round
            time.sleep(_BUSY_ROUND_SECONDS)
            return
        pause = min(len(self._held.active), 50) * _GATHER_SECONDS
        with surviving_outages():
            woken = self._listener.wait(pause) if pause >= 0.001 else set()
            if woken == set():
                woken = self._listener.wait(self._longest_wait(), [self._alarm.reading_end])
            self._note_woken(woken)
        self._alarm.clear()

    def _longest_wait(self) -> float:
        if self._held.active or self._finder.has_line:
            return _BUSY_ROUND_SECONDS
        return SURVEY_SECONDS if stop.is_set() else min(SURVEY_SECONDS, self._finder.survey_at - time.monotonic())

    def _note_woken(self, woken: set[UUID] | None) -> None:
        if woken is None:
            self._finder.survey_soon()
        now = clock.estimate()
        for endpoint_id in self._held.queues if woken is None else woken:
            if queue := self._held.queues.get(endpoint_id):
                queue.may_have_more = True
                self._held.activate([queue])
            if not (queue and self._held.is_plain(queue, now)):
                self._finder.look_at([endpoint_id])
