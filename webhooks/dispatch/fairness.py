"""Whose turn it is. No city can take all of a drain's time or threads, however much it has queued or hanging."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from uuid import UUID

from webhooks.dispatch.claims import DueLane

_CONNECTIONS = 384


def senders_per_endpoint(due: Iterable[DueLane]) -> dict[UUID, int]:
    """By city. With many endpoints due each gets few, since every sender costs a TLS handshake."""
    endpoints = Counter(lane.city_id for lane in due)
    return {city_id: max(1, _CONNECTIONS // len(endpoints) // count) for city_id, count in endpoints.items()}


class Turns:
    """Cities take turns, and so do the endpoints of each."""

    def __init__(self) -> None:
        self._clock = count(1)
        self._last_served: dict[UUID, int] = {}

    def in_order(self, due: Iterable[DueLane]) -> list[DueLane]:
        places: defaultdict[UUID, Iterator[int]] = defaultdict(count)
        return sorted(due, key=lambda lane: (next(places[lane.city_id]), self._last_served.get(lane.city_id, 0)))

    def note_served(self, city_id: UUID) -> None:
        self._last_served[city_id] = next(self._clock)


class Shares:
    """Something that the cities share. One gets more only while it has less than is free, so some is always left."""

    def __init__(self, capacity: int, in_use: Iterable[tuple[UUID, int]]) -> None:
        self.free = capacity
        self._by_city: Counter[UUID] = Counter()
        for city_id, amount in in_use:
            self.take(city_id, amount)

    def allows(self, city_id: UUID, *, keeping: int = 0) -> bool:
        return self._by_city[city_id] < self.free - keeping

    def take(self, city_id: UUID, amount: int = 1) -> None:
        self._by_city[city_id] += amount
        self.free -= amount
