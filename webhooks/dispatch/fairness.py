"""Whose turn it is. No city can take all of a send loop's time or threads, however much it has queued or hanging."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from uuid import UUID

from tenants.db import clock
from webhooks.dispatch import scheduling
from webhooks.dispatch.claiming import DueEndpoint
from webhooks.dispatch.queues import EndpointQueue

MAX_SENDERS = 1536
_RESERVED_SENDERS = MAX_SENDERS // 2
"""Kept for endpoints that have no sender yet."""
_MAX_QUEUED = 384
"""Small enough that a backlog spreads over the workers, and is sent while it is fresh."""
_HELPS_BELOW = 192
"""Failing endpoints in a loop's hands. One round adds at most `_MAX_QUEUED`, so they never reach the reserve."""
_CONNECTIONS = 384
"""Spread over the endpoints that are due. With many, each gets one sender, since a further one costs a handshake."""
_QUICK_SECONDS = 0.025
"""A queue that has not moved for this long waits for its receiver and not for us, so it takes no queue space."""


class RoundRobin:
    """Cities take turns, and so do the endpoints of each. What another loop has begun, or should serve, comes last."""

    def __init__(self) -> None:
        self._turns = count(1)
        self._last_turn: dict[UUID, int] = {}

    def in_order(self, due: Iterable[DueEndpoint]) -> list[DueEndpoint]:
        rank_in_city: defaultdict[UUID, Iterator[int]] = defaultdict(count)
        return sorted(
            due,
            key=lambda one: (
                one.comes_last,
                next(rank_in_city[one.city_id]),
                self._last_turn.get(one.city_id, 0),
            ),
        )

    def note_turn(self, city_id: UUID) -> None:
        self._last_turn[city_id] = next(self._turns)


class Capacity:
    """The queue space, the threads and the connections that a send loop has to give."""

    def __init__(self, held: Mapping[UUID, EndpointQueue]) -> None:
        self._held = held
        self._round_robin = RoundRobin()
        self._queued, self._senders = _Shared(_MAX_QUEUED), _Shared(MAX_SENDERS)
        self._endpoints_per_city: Counter[UUID] = Counter()

    def share_out(self, due: Iterable[DueEndpoint]) -> None:
        """Among these and the held endpoints. A failing one uses a single connection in any case."""
        self._endpoints_per_city = Counter(endpoint.city_id for endpoint in due)
        self._endpoints_per_city.update(one.city_id for one in self._held.values() if not one.schedule.one_at_a_time)

    def share_of(self, city_id: UUID) -> int:
        """How many connections each of its endpoints may use."""
        cities = len(self._endpoints_per_city) + (city_id not in self._endpoints_per_city)
        return max(1, _CONNECTIONS // cities // self._endpoints_per_city.get(city_id, 1))

    def is_saturated(self, queue: EndpointQueue) -> bool:
        return self._room_for_senders(queue) <= 0

    def can_help(self) -> bool:
        """Whether there is room for failing endpoints that their own loop leaves unserved."""
        return sum(queue.schedule.one_at_a_time for queue in self._held.values()) < _HELPS_BELOW

    def has_space_beside(self, queues: Iterable[EndpointQueue]) -> bool:
        """Count what waits in them, for the `admit` that follows."""
        self._queued, lately = _Shared(_MAX_QUEUED), time.monotonic() - _QUICK_SECONDS
        for queue in queues:
            if queue.waiting and queue.moved_at > lately:
                self._queued.take(queue.city_id, len(queue.waiting) // max(queue.senders, 1))
        return self._queued.free > 0

    def admit(self, due: Iterable[DueEndpoint]) -> tuple[list[UUID], list[UUID]]:
        """The endpoints whose turn it is, and in order those passed over. Each needs queue space and one thread."""
        chosen, passed_over, senders = [], [], self._senders.copy()
        for endpoint in self._round_robin.in_order(filter(self._can_take_more, due)):
            city_id, held = endpoint.city_id, self._held.get(endpoint.endpoint_id)
            keeping = _RESERVED_SENDERS if held and held.senders else 0
            if self._queued.allows(city_id) and senders.allows(city_id, keeping=keeping):
                chosen.append(endpoint.endpoint_id)
                per_sender = endpoint.prefetch // min(endpoint.concurrency, self.share_of(city_id))
                self._queued.take(city_id, max(per_sender, 1))
                senders.take(city_id)
                self._round_robin.note_turn(city_id)
            else:
                passed_over.append(endpoint.endpoint_id)
        return chosen, passed_over

    def take_senders(self, queue: EndpointQueue, *, was_admitted: bool) -> int:
        """How many more to start for its waiting deliveries. Being admitted gives it the right to one."""
        missing = max(queue.schedule.concurrency - queue.senders, was_admitted)
        wanted, granted = min(len(queue.waiting), missing, self._room_for_senders(queue)), 0
        while granted < wanted and (
            granted < was_admitted or self._senders.allows(queue.city_id, keeping=_RESERVED_SENDERS)
        ):
            self._senders.take(queue.city_id)
            granted += 1
        return granted

    def give_back_sender(self, queue: EndpointQueue) -> None:
        self._senders.take(queue.city_id, -1)

    def _can_take_more(self, endpoint: DueEndpoint) -> bool:
        if not (held := self._held.get(endpoint.endpoint_id)):
            return True
        is_early = scheduling.wait_for_rate(held.schedule, clock.estimate()) > scheduling.LEAD
        return not (held.waiting or is_early or self.is_saturated(held))

    def _room_for_senders(self, queue: EndpointQueue) -> int:
        return min(queue.max_senders, self.share_of(queue.city_id)) - queue.senders


class _Shared:
    """Something that the cities share. One gets more only while it uses less than remains free, so it never has all."""

    def __init__(self, capacity: int) -> None:
        self.free = capacity
        self._by_city: dict[UUID, int] = {}

    def copy(self) -> "_Shared":
        other = _Shared(self.free)
        other._by_city = self._by_city.copy()
        return other

    def allows(self, city_id: UUID, *, keeping: int = 0) -> bool:
        return self._by_city.get(city_id, 0) < self.free - keeping

    def take(self, city_id: UUID, amount: int = 1) -> None:
        self.free -= amount
        if used := self._by_city.pop(city_id, 0) + amount:
            self._by_city[city_id] = used
