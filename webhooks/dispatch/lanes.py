"""A leased endpoint: its queue of deliveries, and the senders that work it off."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from uuid import UUID

from webhooks.dispatch.attempts import Job, Outcome, Target, make_attempt
from webhooks.models import Delivery

MAX_WIDTH = 16
"""Requests that one endpoint may have open, across all workers."""
MAX_BATCH = 128
_MAX_BATCH_BYTES = 1_000_000
_ATTEMPTS_PER_MS = 2
FRESH_SECONDS = 0.25
"""Access is decided when a batch is loaded. What has not started by then is dropped, and loaded again."""


class OpenLane:
    """The drain's thread loads and collects; sender threads call `send_all`."""

    target: Target

    def __init__(self, endpoint_id: UUID, city_id: UUID, batch_size: int, pace: int, narrowed: bool) -> None:
        self.endpoint_id, self.city_id = endpoint_id, city_id
        self.batch_size, self.pace, self.narrowed = batch_size, pace, narrowed
        self.senders = 0
        self.queue: deque[Job] = deque()
        self.unrecorded: list[Outcome] = []
        self.in_hand: set[UUID] = set()
        """Queued, in flight or not yet recorded."""
        self._lock = threading.Lock()
        self._fresh_until = 0.0

    @property
    def width(self) -> int:
        return 1 if self.narrowed else MAX_WIDTH

    def room(self, allowed: int) -> int:
        """For further senders."""
        return min(self.width, allowed) - self.senders

    def load(self, target: Target, jobs: Sequence[Job], settled: Sequence[Outcome], loaded_at: float) -> None:
        """Take a batch: `jobs` are to be sent, `settled` ones only to be recorded."""
        self._resize(len(jobs) + len(settled), sum(len(job.message.data) for job in jobs))
        with self._lock:
            self.target, self._fresh_until = target, loaded_at + FRESH_SECONDS
            self.queue.extend(jobs)
            self.unrecorded.extend(settled)
        self.in_hand.update(job.delivery_id for job in (*jobs, *(outcome.job for outcome in settled)))

    def drop_stale(self, *, everything: bool = False) -> None:
        with self._lock:
            if self.queue and (everything or not self.senders or time.monotonic() > self._fresh_until):
                self.in_hand.difference_update(job.delivery_id for job in self.queue)
                self.queue.clear()
                self.batch_size = max(self.batch_size // 4, 2)  # undoes the doubling, and halves

    def add_sender(self) -> None:
        with self._lock:
            self.senders += 1

    def send_all(self) -> None:
        outcome = None
        while job := self._next_after(outcome):
            outcome = make_attempt(self.target, job)

    def collect(self, active_lanes: int) -> list[Outcome]:
        """The outcomes so far. They set the pace: further senders help only with the time that the receiver takes."""
        outcomes = list(self.unrecorded)
        if durations := [outcome.attempt["duration_ms"] for outcome in outcomes if outcome.attempt]:
            # The quickest, less its wait for the processor while the other lanes had their turns.
            receivers_time = max(0, min(durations) - active_lanes // _ATTEMPTS_PER_MS)
            self.pace = min(1 + 2 * receivers_time, self.pace + 1, MAX_WIDTH)
        return outcomes

    def forget(self, recorded: Sequence[Outcome]) -> None:
        with self._lock:
            del self.unrecorded[: len(recorded)]
        self.in_hand.difference_update(outcome.job.delivery_id for outcome in recorded)

    def _resize(self, count: int, size: int) -> None:
        """The batch size is what a claim counts against the drain's queue, so it follows demand both ways."""
        if size > _MAX_BATCH_BYTES or (count * 4 <= self.batch_size and self.batch_size > 2 * self.pace):
            self.batch_size = max(self.batch_size // 2, 1)
        elif count >= self.batch_size and size * 2 <= _MAX_BATCH_BYTES:
            self.batch_size = min(self.batch_size * 2, MAX_BATCH)

    def _next_after(self, outcome: Outcome | None) -> Job | None:
        with self._lock:
            if outcome:
                self.unrecorded.append(outcome)
                if not outcome.job.probe:
                    self.narrowed = outcome.status != Delivery.Status.SUCCEEDED
            # A sender's first job always goes: on a slow database, every batch is stale by the time it is loaded.
            is_fresh = outcome is None or time.monotonic() <= self._fresh_until
            if self.queue and self.senders <= self.width and is_fresh:
                return self.queue.popleft()
            self.senders -= 1
            return None
