"""Large changes in short transactions, so that they hold up nobody."""

import time
from collections.abc import Callable
from typing import Any

from django.db import models

from tenants.db.locks import let_others_write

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
