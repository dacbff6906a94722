"""Large changes in short transactions, so that they hold up nobody."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, models

BATCH = 1000


def delete_in_batches(rows: models.QuerySet[Any]) -> int:
    return in_batches(rows, lambda batch: batch.delete()[0])


def in_batches(rows: models.QuerySet[Any], change: Callable[[models.QuerySet[Any]], int]) -> int:
    """Apply `change` until no row is left. It must take the rows that it is given out of `rows`."""
    total = 0
    while ids := list(rows.values_list("pk", flat=True)[:BATCH]):
        started = time.monotonic()
        total += change(rows.filter(pk__in=ids).order_by())
        if len(ids) < BATCH:
            break
        let_others_write(time.monotonic() - started)
    return total


@contextmanager
def one_turn() -> Iterator[None]:
    """For one of many writes in a row: afterwards, others get as much time as it took."""
    started = time.monotonic()
    yield
    let_others_write(time.monotonic() - started)


def let_others_write(seconds_held: float) -> None:
    """SQLite keeps no queue of writers: they poll, and get a turn only if the lock stays free for a while."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        time.sleep(min(seconds_held, 0.1))
