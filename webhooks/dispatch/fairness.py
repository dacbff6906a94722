"""Whose turn it is. No city can take all of a drain's time or threads, however much it has queued or hanging."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from uuid import UUID

from webhooks.dispatch.claims import DueLane
from webhooks.dispatch.lanes import OpenLane

MAX_SENDERS = 1024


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


class Senders:
    """A city gets another thread only while it has fewer than are free, so some are always left for the next.

    An endpoint's second and further threads come from half of the total, which keeps the rest for first ones.
    """

    def __init__(self, lanes: Iterable[OpenLane]) -> None:
        self._by_city: Counter[UUID] = Counter()
        for lane in lanes:
            self._by_city[lane.city_id] += lane.senders
        self._total = self._by_city.total()

    def take(self, city_id: UUID, *, first: bool) -> bool:
        if self._by_city[city_id] >= (MAX_SENDERS if first else MAX_SENDERS // 2) - self._total:
            return False
        self._by_city[city_id] += 1
        self._total += 1
        return True
