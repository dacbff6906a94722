"""Whose turn it is. No city can take all of a drain's time or threads, however much it has queued or hanging."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from uuid import UUID

from webhooks.dispatch.claims import DueLane
from webhooks.dispatch.lanes import OpenLane

MAX_SENDERS = 1024
_FOR_FIRSTS = MAX_SENDERS // 2
"""Kept for endpoints that have no sender yet."""
_MAX_QUEUED = 384
"""Small enough that a backlog spreads over the workers, and is sent while it is fresh."""
_CONNECTIONS = 384
"""Spread over the endpoints that are due. With many, each gets one sender, since a further one costs a handshake."""


class Turns:
    """Cities take turns, and so do the endpoints of each. What another drain has begun comes last."""

    def __init__(self) -> None:
        self._clock = count(1)
        self._last_served: dict[UUID, int] = {}

    def in_order(self, due: Iterable[DueLane]) -> list[DueLane]:
        places: defaultdict[UUID, Iterator[int]] = defaultdict(count)
        return sorted(
            due,
            key=lambda lane: (lane.left_by_another, next(places[lane.city_id]), self._last_served.get(lane.city_id, 0)),
        )

    def note_served(self, city_id: UUID) -> None:
        self._last_served[city_id] = next(self._clock)


class Room:
    """The queue space and the threads that a drain has to give in one round."""

    def __init__(self, held: Mapping[UUID, OpenLane]) -> None:
        self._held = held
        self._queued, self._senders = _Shares(_MAX_QUEUED), _Shares(MAX_SENDERS)
        self._widths: dict[UUID, int] = {}
        for lane in held.values():
            # Per sender, so that a slow receiver's queue, which waits for the network and not for us, counts little.
            self._queued.take(lane.city_id, len(lane.queue) // max(lane.senders, 1))
            self._senders.take(lane.city_id, lane.senders)

    @property
    def is_full(self) -> bool:
        return self._queued.free <= 0

    def admit(self, due: Sequence[DueLane], turns: Turns) -> list[UUID]:
        """The endpoints whose turn it is. Each gets space for a batch, and one thread."""
        endpoints = Counter(lane.city_id for lane in due)
        self._widths = {city_id: max(1, _CONNECTIONS // len(endpoints) // n) for city_id, n in endpoints.items()}
        chosen = []
        for lane in turns.in_order(lane for lane in due if lane.is_free):
            if self.is_full:
                break
            if self._fits(lane):
                chosen.append(lane.endpoint_id)
                self._queued.take(lane.city_id, lane.batch_size // min(lane.pace, self._widths[lane.city_id]))
                self._senders.take(lane.city_id)
                turns.note_served(lane.city_id)
        return chosen

    def take_senders(self, lane: OpenLane) -> int:
        """How many to start for the batch that an admitted endpoint has loaded."""
        wanted = min(len(lane.queue), lane.pace, lane.room(self._widths[lane.city_id]))
        granted = min(wanted, 1)
        while granted < wanted and self._senders.allows(lane.city_id, keeping=_FOR_FIRSTS):
            self._senders.take(lane.city_id)
            granted += 1
        return granted

    def _fits(self, lane: DueLane) -> bool:
        held = self._held.get(lane.endpoint_id)
        if held and (held.queue or held.room(self._widths[lane.city_id]) <= 0):
            return False
        keeping = _FOR_FIRSTS if held else 0
        return self._queued.allows(lane.city_id) and self._senders.allows(lane.city_id, keeping=keeping)


class _Shares:
    """Something that the cities share. One gets more only while it has less than is free, so some is always left."""

    def __init__(self, capacity: int) -> None:
        self.free = capacity
        self._by_city: Counter[UUID] = Counter()

    def allows(self, city_id: UUID, *, keeping: int = 0) -> bool:
        return self._by_city[city_id] < self.free - keeping

    def take(self, city_id: UUID, amount: int = 1) -> None:
        self._by_city[city_id] += amount
        self.free -= amount
