"""The endpoints that one send loop has leased: when their outcomes are written, and their leases renewed or ended."""

import time
import uuid
from collections.abc import Callable, Iterable
from datetime import datetime
from uuid import UUID

from tenants.db import clock
from webhooks.dispatch import claiming, disabling, recording
from webhooks.dispatch.claiming import LEASE
from webhooks.dispatch.queues import EndpointQueue

RECORD_SECONDS = 0.05
_RECORD_COUNT = 256
"""A plain endpoint's outcomes wait for one of these two, so that many share a commit."""
_KEEP_SECONDS = 0.25
"""How long an idle endpoint stays leased, so that a stream of events does not cost a lease for each."""
_RENEW_AFTER, _RENEW_BY = LEASE / 5, LEASE / 3
_RENEWED_AT_ONCE = 16
"""Between those two times. Hundreds in one go would hold up every new event."""


class Holdings:
    """With `keeps_idle` false, a lease ends as soon as all that was loaded is recorded."""

    def __init__(self, *, keeps_idle: bool, failing: bool) -> None:
        self.holder = uuid.uuid4().hex
        self.keeps_idle, self._failing = keeps_idle, failing
        self.queues: dict[UUID, EndpointQueue] = {}
        self.active: dict[EndpointQueue, None] = {}
        """The queues that a round looks at. The others only wait for their receivers, and so cost nothing."""
        self._recorded_at = 0.0

    def lease(self, endpoint_ids: list[UUID]) -> list[EndpointQueue]:
        """The queues of those that no other loop has taken."""
        leased = claiming.lease(self.holder, endpoint_ids) if endpoint_ids else []
        queues = [self.queues.setdefault(new.endpoint_id, new) for new in leased]
        self.activate(queues)
        return queues

    def activate(self, queues: Iterable[EndpointQueue]) -> None:
        self.active.update((queue, None) for queue in queues if self.queues.get(queue.endpoint_id) is queue)

    def is_plain(self, queue: EndpointQueue, now: datetime) -> bool:
        """Such a queue is filled again without asking whether it is due, still leased, and of this loop's kind."""
        is_of_kind = queue.schedule.one_at_a_time == self._failing
        return queue.is_plain(now) and is_of_kind and now - queue.leased_at < _RENEW_BY

    def doubt_leases(self) -> None:
        """None is relied on until it has been renewed."""
        for queue in self.queues.values():
            _doubt_lease(queue)

    def must_record_first(self, now: datetime) -> bool:
        """Whether a queue cannot go on before it is recorded."""
        return any((queue.unrecorded or not queue.in_hand) and not self.is_plain(queue, now) for queue in self.active)

    def is_time_to_record(self) -> bool:
        has_many = sum(len(queue.unrecorded) for queue in self.active) >= _RECORD_COUNT
        return has_many or time.monotonic() >= self._recorded_at + RECORD_SECONDS

    def record(self, now: datetime, share_of: Callable[[UUID], int]) -> list[EndpointQueue]:
        """Write the outcomes, renew the old leases and end the idle ones. Returns the queues concerned."""
        renewing = self._to_renew(now)
        changed = [one for one in self.active if one.unrecorded or not (one.in_hand or self._lingers(one, now))]
        busy_endpoints = sum(bool(queue.unrecorded) for queue in changed)
        reports = {
            queue: queue.report(busy_endpoints, share_of(queue.city_id), lingers=self._lingers(queue, now))
            for queue in renewing.union(changed)
        }
        if not reports:
            return []
        disabling.disable_endpoints(reports)
        renewed = recording.record(self.holder, reports, tidy=renewing, failing=self._failing)
        self._recorded_at = time.monotonic()
        self.activate(reports)
        for queue, report in reports.items():
            queue.forget(report)
            if queue not in renewed:
                self._give_up(queue)
            elif queue in renewing:
                queue.leased_at, queue.may_have_more = now, True  # a retry may have come due
        return list(reports)

    def _to_renew(self, now: datetime) -> set[EndpointQueue]:
        soon, late = now - _RENEW_AFTER, now - _RENEW_BY
        old = sorted((one for one in self.queues.values() if one.leased_at < soon), key=lambda one: one.leased_at)
        return {queue for place, queue in enumerate(old) if place < _RENEWED_AT_ONCE or queue.leased_at < late}

    def _lingers(self, queue: EndpointQueue, now: datetime) -> bool:
        """One with a backlog is given up if it did not get its turn, so that another loop can take it."""
        is_recent = time.monotonic() - queue.moved_at < _KEEP_SECONDS
        return self.keeps_idle and is_recent and queue.is_plain(now) and not queue.may_have_more

    def _give_up(self, queue: EndpointQueue) -> None:
        """Its lease has ended, or was lost."""
        queue.drop_leftovers(even_fresh=True)
        _doubt_lease(queue)
        if not queue.in_hand:
            del self.queues[queue.endpoint_id], self.active[queue]


def _doubt_lease(queue: EndpointQueue) -> None:
    queue.leased_at = min(queue.leased_at, clock.estimate() - LEASE)
