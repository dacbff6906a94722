"""Attempts as running totals: their outcomes, and histograms of their delay and duration."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import accumulate

from webhooks.models import Delivery

OUTCOMES = {
    Delivery.Status.SUCCEEDED: "succeeded",
    Delivery.Status.PENDING: "retried",
    Delivery.Status.FAILED: "failed",
}


class Histogram:
    def __init__(self, name: str, bounds_ms: tuple[int, ...]) -> None:
        self.bounds_ms = bounds_ms
        self._sum = f"{name}.sum_ms"
        self._buckets = [f"{name}.up_to_{bound}_ms" for bound in bounds_ms] + [f"{name}.longer"]

    def amounts(self, values_ms: Iterable[int]) -> Counter[str]:
        """What these values add to the totals."""
        values = [max(value, 0) for value in values_ms]  # the clock may have been set back
        amounts = Counter(self._buckets[bisect_left(self.bounds_ms, value)] for value in values)
        amounts[self._sum] = sum(values)
        return amounts

    def counts(self, totals: Mapping[str, int]) -> list[int]:
        """How many values were at most each bound, and then how many there were in all."""
        return list(accumulate(totals.get(bucket, 0) for bucket in self._buckets))

    def sum_ms(self, totals: Mapping[str, int]) -> int:
        return totals.get(self._sum, 0)


_UP_TO_THE_LONGEST_DEADLINE = (5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000)

DURATION = Histogram("attempts.duration", _UP_TO_THE_LONGEST_DEADLINE)
DELAY = Histogram("attempts.delay", (*_UP_TO_THE_LONGEST_DEADLINE, 60_000, 300_000, 900_000, 3_600_000))


def total_of(outcome: str) -> str:
    return f"attempts.{outcome}"
