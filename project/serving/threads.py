"""A web process's threads, shared so that no city can take them all."""

import asyncio
import threading
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Overloaded(Exception):
    """The work was not started."""


@dataclass(slots=True, eq=False)
class _Job:
    owner: str
    work: Callable[[], Any]
    outcome: asyncio.Future[Any]
    patience: asyncio.TimerHandle | None = None


class FairThreads:
    """An owner gets another thread only while it uses fewer than remain free. Its other work waits in its own line.

    Call `run` only from the event loop's thread. A thread that has finished takes the next job by itself, since
    going back to the loop for each would cost more than a short request does.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, *, count: int, max_waiting: int, max_wait: float) -> None:
        self._loop, self.max_waiting, self._max_wait = loop, max_waiting, max_wait
        self._lock = threading.Lock()
        self._running: Counter[str] = Counter()
        self._lines: dict[str, deque[_Job]] = {}
        # A stack, so that a quiet process keeps to a few threads, and so to a few database connections.
        self._free: list[SimpleQueue[_Job]] = [SimpleQueue() for _ in range(count)]
        for inbox in self._free:
            threading.Thread(target=self._serve, args=[inbox], daemon=True).start()

    def run(self, owner: str, work: Callable[[], T]) -> asyncio.Future[T]:
        job = _Job(owner, work, self._loop.create_future())
        with self._lock:
            if self._may_start(owner):
                self._start(job)
            elif len(line := self._lines.setdefault(owner, deque())) < self.max_waiting:
                line.append(job)
                job.patience = self._loop.call_later(self._max_wait, self._give_up, job)
            else:
                job.outcome.set_exception(Overloaded(f"{self.max_waiting} requests of {owner} are waiting"))
        return job.outcome

    def _may_start(self, owner: str) -> bool:
        return self._running[owner] < len(self._free)

    def _start(self, job: _Job) -> None:
        self._running[job.owner] += 1
        self._free.pop().put(job)

    def _serve(self, inbox: SimpleQueue[_Job]) -> None:
        while True:
            self._do(inbox.get(), inbox)

    def _do(self, job: _Job, inbox: SimpleQueue[_Job]) -> None:
        result, error = _attempt(job.work)
        with self._lock:
            self._free.append(inbox)
            self._running[job.owner] -= 1
            if not self._running[job.owner]:
                del self._running[job.owner]
            while self._lines and self._may_start(owner := min(self._lines, key=self._running.__getitem__)):
                self._start(self._leave_line(self._lines[owner][0]))
        self._loop.call_soon_threadsafe(_finish, job, result, error)

    def _give_up(self, job: _Job) -> None:
        with self._lock:
            if job in self._lines.get(job.owner, ()):
                self._leave_line(job)
                job.outcome.set_exception(Overloaded(f"a request of {job.owner} waited {self._max_wait} s"))

    def _leave_line(self, job: _Job) -> _Job:
        """The owner goes behind the others, so that those who use equally many threads take turns."""
        line = self._lines.pop(job.owner)
        line.remove(job)
        if line:
            self._lines[job.owner] = line
        return job


def _attempt(work: Callable[[], object]) -> tuple[object, Exception | None]:
    try:
        return work(), None
    except BaseException as error:  # even a view's sys.exit() must not cost the thread
        return None, error if isinstance(error, Exception) else RuntimeError(error)


def _finish(job: _Job, result: object, error: Exception | None) -> None:
    if job.patience:
        job.patience.cancel()
    if error:
        job.outcome.set_exception(error)
    else:
        job.outcome.set_result(result)
