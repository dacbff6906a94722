"""Checking the keys of waiting requests, to learn in which city's line each belongs."""

import asyncio
import time
from functools import partial

from django.db import close_old_connections

from apikeys.api.authentication import KeyCheck
from apikeys.auth.callers import Caller, identify_all
from project.serving.threads import FairThreads

_OWNER = "(key checks)"

_Waiting = list[tuple[str, asyncio.Future[KeyCheck]]]


class KeyChecks:
    """One statement at a time, for the requests that arrived before it began. So none misses a revocation."""

    def __init__(self, threads: FairThreads) -> None:
        self._threads = threads
        self._waiting: _Waiting = []
        self._is_running = False

    def check(self, token: str) -> asyncio.Future[KeyCheck]:
        loop = asyncio.get_running_loop()
        self._waiting.append((token, outcome := loop.create_future()))
        if not self._is_running:
            self._is_running = True
            loop.call_soon(self._begin)
        return outcome

    def _begin(self) -> None:
        batch, self._waiting = self._waiting, []
        found = self._threads.run(_OWNER, partial(_identify, {token for token, _outcome in batch}))
        found.add_done_callback(partial(self._end, batch, time.monotonic()))

    def _end(self, batch: _Waiting, began_at: float, found: asyncio.Future[dict[str, Caller]]) -> None:
        for token, outcome in batch:
            if error := found.exception():
                outcome.set_exception(error)
            else:
                outcome.set_result(KeyCheck(found.result().get(token), began_at))
        if self._waiting:
            self._begin()
        else:
            self._is_running = False


def _identify(tokens: set[str]) -> dict[str, Caller]:
    close_old_connections()
    return identify_all(tokens)
