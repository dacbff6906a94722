"""Work that the waiting requests share, so that together they cost one round trip to the database."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from django.db import close_old_connections

from project.serving.threads import FairThreads

Item = TypeVar("Item")
Result = TypeVar("Result")

_PAUSES, _PAUSE_SECONDS = 4, 0.001


class Batches(Generic[Item, Result]):
    """One batch at a time, of the items that arrived before it began.

    It begins at once, unless `expects_more`. Then it waits a few milliseconds at most. `part_of_batch` says how
    much of one an item fills. Those that do not fit go in the next.
    """

    def __init__(
        self,
        threads: FairThreads,
        owner: str,
        work: Callable[[list[Item]], Result],
        *,
        expects_more: Callable[[], bool] = lambda: False,
        part_of_batch: Callable[[Item], float] = lambda _item: 0,
    ) -> None:
        self._threads, self._owner, self._work, self._expects_more = threads, owner, work, expects_more
        self._part_of_batch = part_of_batch
        self._waiting: deque[tuple[Item, asyncio.Future[Result]]] = deque()
        self.count = 0
        """The items that wait or are being worked on."""

    def add(self, item: Item) -> asyncio.Future[Result]:
        """The result of the whole batch that takes this item."""
        loop = asyncio.get_running_loop()
        self._waiting.append((item, outcome := loop.create_future()))
        self.count += 1
        if self.count == 1:
            loop.call_soon(self._begin)
        return outcome

    def _begin(self, pauses_left: int = _PAUSES) -> None:
        if pauses_left and self._expects_more():
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._begin, pauses_left - 1)
            return
        items, outcomes, filled = [], [], 0.0
        while self._waiting and filled < 1:
            item, outcome = self._waiting.popleft()
            items.append(item)
            outcomes.append(outcome)
            filled += self._part_of_batch(item)
        done = self._threads.run(self._owner, partial(self._run, items))
        done.add_done_callback(partial(self._end, outcomes))

    def _end(self, outcomes: list[asyncio.Future[Result]], done: asyncio.Future[Result]) -> None:
        for outcome in outcomes:
            if error := done.exception():
                outcome.set_exception(error)
            else:
                outcome.set_result(done.result())
        self.count -= len(outcomes)
        if self.count:
            self._begin()

    def _run(self, items: list[Item]) -> Result:
        close_old_connections()
        return self._work(items)
