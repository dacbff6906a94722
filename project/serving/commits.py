"""Shared commits: what waiting requests have left to be stored goes into one transaction, whichever their cities."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from django.db import close_old_connections

from apikeys.api.pending import PendingResponse, store_together
from project.serving.batches import Batches
from project.serving.threads import FairThreads, Overloaded
from tenants.db import limits

_SLOW_SECONDS = 0.1
_SECONDS_APART = 10
_WORTH_WAITING_FOR = 3
_MOST_ROWS, _MOST_BYTES = 128, 2_000_000
"""Of one commit. Its statement is copied several times on its way, and has to finish within the time limit."""


class _Apart(NamedTuple):
    commits: Batches[PendingResponse, None]
    until: float


class Commits:
    """One city must not hold up the others, by a lock or by the number of its endpoints.

    So the common commit has a thread of its own, whose connection soon gives up. If it does, or is slow, each city
    that took part commits by itself for a while, within its share of the request threads.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, threads: FairThreads) -> None:
        self._threads = threads
        self.on_their_way = 0
        """The requests with a body that have not got this far. Some of them may yet join a commit."""
        own_thread = FairThreads(loop, count=1, max_waiting=0, max_wait=0)
        self._common = Batches(
            own_thread,
            "",
            _store_if_quick,
            expects_more=lambda: self.on_their_way >= _WORTH_WAITING_FOR,
            part_of_batch=_part_of_commit,
        )
        self._apart: OrderedDict[str, _Apart] = OrderedDict()

    async def settle(self, owner: str, response: PendingResponse) -> None:
        """Raises `Overloaded` if nothing was stored."""
        self._forget_old()
        if owner not in self._apart and not await self._common.add(response):
            own_commits = Batches(self._threads, owner, store_together, part_of_batch=_part_of_commit)
            self._apart.setdefault(owner, _Apart(own_commits, time.monotonic() + _SECONDS_APART))
        if response.needs_commit and not response.is_in_a_city:  # a locked city must not fail the others' requests
            await self._threads.run(owner, partial(_with_connection, partial(store_together, [response])))
        elif response.needs_commit:
            commits = self._apart[owner].commits
            if commits.count >= self._threads.max_waiting:
                raise Overloaded(f"{commits.count} requests of {owner} are waiting for their commit")
            await commits.add(response)
        if response.is_repeat:
            await self._threads.run(owner, partial(_with_connection, response.answer_repeat))

    def _forget_old(self) -> None:
        while self._apart and next(iter(self._apart.values())).until < time.monotonic():
            owner, apart = self._apart.popitem(last=False)
            if apart.commits.count:
                self._apart[owner] = apart._replace(until=time.monotonic() + _SECONDS_APART)


def _with_connection(work: Callable[[], None]) -> None:
    close_old_connections()
    work()


def _part_of_commit(response: PendingResponse) -> float:
    return max(len(response.rows) / _MOST_ROWS, response.size / _MOST_BYTES)


def _store_if_quick(responses: list[PendingResponse]) -> bool:
    began_at = time.monotonic()
    limits.become_impatient(_SLOW_SECONDS)
    store_together(responses, unless=limits.gave_up)
    return not any(response.needs_commit for response in responses) and time.monotonic() - began_at < _SLOW_SECONDS
