"""A leased endpoint's loaded deliveries, and the sender threads that work them off."""

import math
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from tenants.db import clock
from webhooks.destinations.config import EndpointConfig
from webhooks.destinations.interface import Limits, Result
from webhooks.destinations.kinds import destination_for
from webhooks.dispatch import scheduling
from webhooks.dispatch.attempts import LoadedDelivery, Outcome, make_attempt
from webhooks.dispatch.scheduling import Schedule
from webhooks.models import Delivery

FRESH_SECONDS = 0.25
"""How long a decision on access is good for. A delivery that has not started by then is dropped, and loaded again."""
_SUCCEEDED = Delivery.Status.SUCCEEDED


class Load(NamedTuple):
    """An endpoint's next deliveries."""

    config: EndpointConfig
    to_send: Sequence[list[LoadedDelivery]]
    """Each is one request."""
    not_to_send: Sequence[Outcome]
    """Held or cancelled, which only has to be recorded."""
    decided_at: float
    """When access was read, by `time.monotonic`."""
    on_request: bool
    """Someone asked for these by hand, so they go although the endpoint rests."""


class Report(NamedTuple):
    """What a queue has for the database at one moment."""

    outcomes: Sequence[Outcome]
    schedule: Schedule
    keeps_lease: bool


class EndpointQueue:
    """The loop's thread fills it and collects the outcomes. Sender threads call `send_all`, and nothing else."""

    def __init__(self, endpoint_id: UUID, city_id: UUID, schedule: Schedule, *, leased_at: datetime) -> None:
        self.endpoint_id, self.city_id = endpoint_id, city_id
        self.leased_at = leased_at
        """When the lease was taken, or last renewed together with the endpoint's next due time."""
        self.may_have_more = False
        """The database may have due deliveries beyond those in hand."""
        self.moved_at = -math.inf
        """When it was last filled, or a request ended, by `time.monotonic`."""
        self.schedule = self.recorded_schedule = schedule
        self.senders = 0
        self.waiting: deque[list[LoadedDelivery]] = deque()
        """The requests that have not started."""
        self.unrecorded: list[Outcome] = []
        self.in_hand: set[UUID] = set()
        """The deliveries that are waiting, in flight or not yet recorded."""
        self._lock = threading.Lock()
        self._limits = Limits(retry_waits=())
        self._load: Load
        self._has_begun = self._is_halted = False

    @property
    def config(self) -> EndpointConfig:
        return self._load.config

    @property
    def max_senders(self) -> int:
        return scheduling.max_requests(self._limits, self.schedule)

    def is_plain(self, now: datetime) -> bool:
        """Whether what it sends next depends on nothing that has yet to be recorded, and on no time."""
        return not (self.schedule.has_options or self._is_halted or scheduling.is_resting(self.schedule, now))

    def learn(self, **values: Any) -> None:
        """Change these parts of the schedule."""
        with self._lock:
            self.schedule = self.schedule._replace(**values)

    def fill(self, load: Load) -> None:
        to_send = [delivery for request in load.to_send for delivery in request]
        loaded = [*to_send, *(outcome.delivery for outcome in load.not_to_send)]
        size = sum(len(delivery.message.data) for delivery in to_send)
        with self._lock:
            self._load, self._has_begun = load._replace(to_send=(), not_to_send=()), False
            self._is_halted &= bool(self.unrecorded)  # the answer may have come while this was being loaded
            self.moved_at = time.monotonic()
            self._limits = destination_for(load.config).limits
            self.may_have_more |= len(loaded) >= self.schedule.prefetch
            self.schedule = scheduling.after_load(self.schedule, len(load.to_send) + len(load.not_to_send), size)
            self.waiting.extend(load.to_send)
            self.unrecorded.extend(load.not_to_send)
        self.in_hand.update(delivery.id for delivery in loaded)

    def drop_leftovers(self, *, even_fresh: bool = False) -> None:
        """Forget the waiting deliveries if no sender will start them. They are still due in the database."""
        with self._lock:
            if self.waiting and (even_fresh or not self.senders or not self._is_fresh()):
                self.in_hand.difference_update(delivery.id for request in self.waiting for delivery in request)
                self.waiting.clear()
                self.may_have_more = True
                self.schedule = scheduling.after_leftovers(self.schedule)

    def add_sender(self) -> None:
        with self._lock:
            self.senders += 1

    def send_all(self) -> None:
        while work := self._next_request():
            self._note(*make_attempt(*work))

    def report(self, busy_endpoints: int = 1, share: int = sys.maxsize, *, lingers: bool = False) -> Report:
        """`share` is how many of the loop's connections it may use. With `lingers`, it keeps its lease though idle."""
        with self._lock:
            attempts = [(one.attempt["duration_ms"], one.status) for one in self.unrecorded if one.attempt]
            durations = [ms for ms, status in attempts if scheduling.shows_pace(ms, accepted=status == _SUCCEEDED)]
            limits = self._limits._replace(max_requests=min(self._limits.max_requests, share))
            self.schedule = scheduling.after_round(limits, self.schedule, durations, busy_endpoints)
            return Report(list(self.unrecorded), self.schedule, lingers or len(self.in_hand) > len(self.unrecorded))

    def forget(self, recorded: Report) -> None:
        with self._lock:
            del self.unrecorded[: len(recorded.outcomes)]
        self.recorded_schedule = recorded.schedule
        self.in_hand.difference_update(outcome.delivery.id for outcome in recorded.outcomes)

    def _next_request(self) -> tuple[EndpointConfig, list[LoadedDelivery]] | None:
        """With None, the calling sender has ended."""
        while True:
            with self._lock:
                now = clock.estimate()
                wait = scheduling.wait_for_rate(self.schedule, now)
                if not self.waiting or not self._may_start(now) or wait > scheduling.LEAD:
                    self.senders -= 1
                    return None
                self._has_begun = True  # also by waiting, after which the decision on access has to be fresh
                if not wait:
                    self.schedule = scheduling.after_start(self._limits, self.schedule, now)
                    return self.config, self.waiting.popleft()
            time.sleep(wait.total_seconds())

    def _may_start(self, now: datetime) -> bool:
        if self._is_halted or self.senders > scheduling.max_requests(self._limits, self.schedule):
            return False
        if scheduling.is_resting(self.schedule, now) and not self._load.on_request:
            return False
        # A load's first request always goes. On a slow database every load is stale by the time that it arrives.
        return not self._has_begun or self._is_fresh()

    def _is_fresh(self) -> bool:
        return time.monotonic() <= self._load.decided_at + FRESH_SECONDS

    def _note(self, result: Result, outcomes: Sequence[Outcome]) -> None:
        with self._lock:
            self.unrecorded.extend(outcomes)
            self.moved_at = time.monotonic()
            self._is_halted |= result.gone or (self._limits.ordered and not result.accepted)
            if result.was_repeated:
                self.schedule = scheduling.after_repeat(self._limits, self.schedule, clock.estimate())
            if not outcomes[0].delivery.probe:  # most probes are meant to be refused
                self.schedule = scheduling.after_result(self.schedule, result, clock.estimate())
