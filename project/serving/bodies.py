"""Receiving a request's body, with a limit on how long that may take."""

import asyncio
import io
from collections.abc import AsyncIterator
from typing import Any

from django.core.exceptions import BadRequest

PREFETCH = 64 * 1024
"""This much is received before a request gets a thread. A caller without a key or a sign-in may send no more."""
MAX_PAUSE = 10
MIN_RATE = 10_000
"""Bytes a second. Each chunk earns the sender time at this rate, up to `MAX_PAUSE` seconds ahead."""


class Body(io.RawIOBase):
    """The event loop receives it, and the request's thread reads it. `length` is None for a chunked body."""

    def __init__(self, chunks: AsyncIterator[bytes], length: int | None) -> None:
        self._chunks, self._length = chunks, length
        self._loop = asyncio.get_running_loop()
        self._unread = bytearray()
        self._received = 0
        self._seconds_left: float = MAX_PAUSE
        self._is_whole = False
        self._failure = self._refusal = ""
        self._empty_chunks = 0

    async def prefetch(self, *, may_be_long: bool) -> io.BufferedIOBase:
        """Receive the beginning. Reading the result raises `BadRequest` where the rest is missing."""
        await self._receive(PREFETCH + 1)
        if self._is_whole:
            return io.BytesIO(self._unread)
        if not may_be_long:
            self._refusal = f"Without a key or a sign-in, a body may be at most {PREFETCH:,} bytes long."
        return io.BufferedReader(self)

    async def finish(self, up_to: int) -> None:
        """Discard the rest, because a proxy that is still sending would miss the answer and give 502 instead."""
        while self._is_coming and max(self._length or 0, self._received) <= up_to:
            self._unread.clear()
            await self._receive(PREFETCH)
        del self._chunks  # granian closes a connection with an unfinished body once nothing refers to that

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread and self._is_coming and not self._refusal:
            asyncio.run_coroutine_threadsafe(self._receive(PREFETCH), self._loop).result()
        if cause := self._failure or self._refusal:
            raise BadRequest(cause)
        count = min(len(buffer), len(self._unread))
        buffer[:count] = self._unread[:count]
        del self._unread[:count]
        return count

    @property
    def _is_coming(self) -> bool:
        return not (self._is_whole or self._failure)

    async def _receive(self, wanted: int) -> None:
        while self._is_coming and len(self._unread) < wanted:
            deadline = self._loop.time() + self._seconds_left
            try:
                async with asyncio.timeout_at(deadline):
                    chunk = await anext(self._chunks)
            except TimeoutError:
                self._failure = "The body arrived too slowly."
            except StopAsyncIteration:
                # granian marks the end with an empty chunk, and reports a broken connection only by another before it.
                self._is_whole = self._length is None and self._empty_chunks <= 1
                self._failure = "" if self._is_whole else "The body broke off before its end."
            else:
                self._empty_chunks += not chunk
                self._unread += chunk
                self._received += len(chunk)
                self._is_whole = self._received == self._length
                self._seconds_left = min(MAX_PAUSE, deadline - self._loop.time() + len(chunk) / MIN_RATE)
