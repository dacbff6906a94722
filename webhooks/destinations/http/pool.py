"""The connections that no request is using."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, Protocol, TypeVar


class _Closable(Protocol):
    def close(self) -> None: ...


K = TypeVar("K", bound=Hashable)
C = TypeVar("C", bound=_Closable)


class Pool(Generic[K, C]):
    """One for all receivers. It closes the least recently used connection when it is full, and any that idles too long.

    A connection is handed out only for the key that it was put in with.
    """

    def __init__(self, size: int, idle_seconds: float) -> None:
        self.size, self.idle_seconds = size, idle_seconds
        self._lock = threading.Lock()
        # Both have the least recently used first.
        self._all: OrderedDict[C, tuple[K, float]] = OrderedDict()
        self._by_key: dict[K, list[C]] = {}

    def take(self, key: K) -> C | None:
        """The most recently used one, so that those which a burst has left over expire."""
        with self._lock:
            self._close_surplus()
            return self._remove(self._by_key[key][-1]) if key in self._by_key else None

    def put(self, key: K, connection: C) -> None:
        with self._lock:
            self._all[connection] = (key, time.monotonic())
            self._by_key.setdefault(key, []).append(connection)
            self._close_surplus()

    def _close_surplus(self) -> None:
        expired = time.monotonic() - self.idle_seconds
        while self._all:
            oldest, (_key, idle_since) = next(iter(self._all.items()))
            if len(self._all) <= self.size and idle_since > expired:
                return
            self._remove(oldest).close()

    def _remove(self, connection: C) -> C:
        key, _idle_since = self._all.pop(connection)
        self._by_key[key].remove(connection)
        if not self._by_key[key]:
            del self._by_key[key]
        return connection
