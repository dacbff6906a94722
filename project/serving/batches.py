"""Work that the waiting requests share, so that together they cost one round trip to the database."""

import asyncio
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

    It begins at once, unless `expects_more`. Then it waits a few milliseconds at most.
    """

    def __init__(
        self,
        threads: FairThreads,
        owner: str,
        work: Callable[[list[Item]], Result],
        expects_more: Callable[[], bool] = lambda: False,
    ) -> None:
        self._threads, self._owner, self._work, self._expects_more = threads, owner, work, expects_more
        self._items: list[Item] = []
        self._waiting: list[asyncio.Future[Result]] = []
        self.count = 0
        """The items that wait or are being worked on."""

    def add(self, item: Item) -> asyncio.Future[Result]:
        """The result of the whole batch that takes this item."""
        loop = asyncio.get_running_loop()
        self._items.append(item)
        self._waiting.append(outcome := loop.create_future())
        self.count += 1
        if self.count == 1:
            loop.call_soon(self._begin)
        return outcome

    def _begin(self, pauses_left: int = _PAUSES) -> None:
        if pauses_left and self._expects_more():
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._begin, pauses_left - 1)
            return
        done = self._threads.run(self._owner, partial(self._run, self._items))
        done.add_done_callback(partial(self._end, self._waiting))
        self._items, self._waiting = [], []

    def _end(self, waiting: list[asyncio.Future[Result]], done: asyncio.Future[Result]) -> None:
        for outcome in waiting:
            if error := done.exception():
                outcome.set_exception(error)
            else:
                outcome.set_result(done.result())
        self.count -= len(waiting)
        if self.count:
            self._begin()

    def _run(self, items: list[Item]) -> Result:
        close_old_connections()
        return self._work(items)
