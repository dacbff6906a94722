"""Many rows, a batch at a time, so that memory stays flat and no transaction holds anybody up."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from django.db import models

from tenants.db.locks import let_others_write

BATCH = 1000


def read_in_batches(rows: models.QuerySet[Any, Any], size: int = BATCH) -> Iterator[list[Any]]:
    """In the order of their ids. Each row needs a `pk`, so give `values_list` that column and `named=True`."""
    rest = everything = rows.order_by("pk")
    while batch := list(rest[:size]):
        yield batch
        rest = everything.filter(pk__gt=batch[-1].pk)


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
