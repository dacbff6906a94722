"""Whose turn it is. No city can take all of a send loop's time or threads, however much it has queued or hanging."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from uuid import UUID

from webhooks.dispatch.claiming import DueEndpoint
from webhooks.dispatch.queues import EndpointQueue

MAX_SENDERS = 1024
_RESERVED_SENDERS = MAX_SENDERS // 2
"""Kept for endpoints that have no sender yet."""
_MAX_QUEUED = 384
"""Small enough that a backlog spreads over the workers, and is sent while it is fresh."""
_CONNECTIONS = 384
"""Spread over the endpoints that are due. With many, each gets one sender, since a further one costs a handshake."""


class RoundRobin:
    """Cities take turns, and so do the endpoints of each. What another loop has begun comes last."""

    def __init__(self) -> None:
        self._turns = count(1)
        self._last_turn: dict[UUID, int] = {}

    def in_order(self, due: Iterable[DueEndpoint]) -> list[DueEndpoint]:
        rank_in_city: defaultdict[UUID, Iterator[int]] = defaultdict(count)
        return sorted(
            due,
            key=lambda one: (
                one.begun_by_another,
                next(rank_in_city[one.city_id]),
                self._last_turn.get(one.city_id, 0),
            ),
        )

    def note_turn(self, city_id: UUID) -> None:
        self._last_turn[city_id] = next(self._turns)


class Capacity:
    """The queue space and the threads that a send loop has to give in one round."""

    def __init__(self, held: Mapping[UUID, EndpointQueue]) -> None:
        self._held = held
        self._queued, self._senders = _Shared(_MAX_QUEUED), _Shared(MAX_SENDERS)
        self._connections_per_endpoint: dict[UUID, int] = {}
        for queue in held.values():
            # Per sender, so that a slow receiver's queue, which waits for the network and not for us, counts little.
            self._queued.take(queue.city_id, len(queue.waiting) // max(queue.senders, 1))
            self._senders.take(queue.city_id, queue.senders)

    @property
    def is_full(self) -> bool:
        return self._queued.free <= 0

    def admit(self, due: Sequence[DueEndpoint], round_robin: RoundRobin) -> list[UUID]:
        """The endpoints whose turn it is. Each gets space for its prefetch, and one thread."""
        per_city = Counter(endpoint.city_id for endpoint in due)
        self._connections_per_endpoint = {
            city_id: max(1, _CONNECTIONS // len(per_city) // endpoints) for city_id, endpoints in per_city.items()
        }
        chosen = []
        for endpoint in round_robin.in_order(endpoint for endpoint in due if endpoint.is_free):
            if self.is_full:
                break
            if self._fits(endpoint):
                chosen.append(endpoint.endpoint_id)
                senders = min(endpoint.concurrency, self._connections_per_endpoint[endpoint.city_id])
                self._queued.take(endpoint.city_id, endpoint.prefetch // senders)
                self._senders.take(endpoint.city_id)
                round_robin.note_turn(endpoint.city_id)
        return chosen

    def take_senders(self, queue: EndpointQueue) -> int:
        """How many to start for the deliveries that were loaded for an admitted endpoint."""
        wanted = min(len(queue.waiting), queue.schedule.concurrency, self._room_for_senders(queue))
        granted = min(wanted, 1)
        while granted < wanted and self._senders.allows(queue.city_id, keeping=_RESERVED_SENDERS):
            self._senders.take(queue.city_id)
            granted += 1
        return granted

    def _fits(self, endpoint: DueEndpoint) -> bool:
        held = self._held.get(endpoint.endpoint_id)
        if held and (held.waiting or self._room_for_senders(held) <= 0):
            return False
        keeping = _RESERVED_SENDERS if held else 0
        return self._queued.allows(endpoint.city_id) and self._senders.allows(endpoint.city_id, keeping=keeping)

    def _room_for_senders(self, queue: EndpointQueue) -> int:
        return queue.room_for_senders(self._connections_per_endpoint[queue.city_id])


class _Shared:
    """Something that the cities share. One gets more only while it uses less than remains free, so it never has all."""

    def __init__(self, capacity: int) -> None:
        self.free = capacity
        self._by_city: Counter[UUID] = Counter()

    def allows(self, city_id: UUID, *, keeping: int = 0) -> bool:
        return self._by_city[city_id] < self.free - keeping

    def take(self, city_id: UUID, amount: int = 1) -> None:
        self._by_city[city_id] += amount
        self.free -= amount
