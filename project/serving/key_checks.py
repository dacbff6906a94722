"""Checking the keys of waiting requests, to learn in which city's line each belongs."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from django.db import close_old_connections

from project.serving.threads import FairThreads

K = TypeVar("K")
"""What a request presents: a key, perhaps with the address that it comes from."""
C = TypeVar("C")

_Waiting = list[tuple[K, asyncio.Future[tuple[C | None, float]]]]


class KeyChecks(Generic[K, C]):
    """One statement at a time, for the requests that arrived before it began. So none misses a revocation."""

    def __init__(self, threads: FairThreads, owner: str, identify_all: Callable[[set[K]], dict[K, C]]) -> None:
        self._threads, self._owner, self._identify_all = threads, owner, identify_all
        self._waiting: _Waiting[K, C] = []
        self._is_running = False

    def check(self, token: K) -> asyncio.Future[tuple[C | None, float]]:
        """Who is calling, and when by `time.monotonic` the check began."""
        loop = asyncio.get_running_loop()
        self._waiting.append((token, outcome := loop.create_future()))
        if not self._is_running:
            self._is_running = True
            loop.call_soon(self._begin)
        return outcome

    def _begin(self) -> None:
        batch, self._waiting = self._waiting, []
        found = self._threads.run(self._owner, partial(self._identify, {token for token, _outcome in batch}))
        found.add_done_callback(partial(self._end, batch, time.monotonic()))

    def _end(self, batch: _Waiting[K, C], began_at: float, found: asyncio.Future[dict[K, C]]) -> None:
        for token, outcome in batch:
            if error := found.exception():
                outcome.set_exception(error)
            else:
                outcome.set_result((found.result().get(token), began_at))
        if self._waiting:
            self._begin()
        else:
            self._is_running = False

    def _identify(self, tokens: set[K]) -> dict[K, C]:
        close_old_connections()
        return self._identify_all(tokens)
