"""Counters for the whole installation, which only ever rise.

Each process adds to rows of its own, so that none waits for another. A counter is the sum of its rows.
"""

import os
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import cache

from django.db import transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Max, Sum

from tenants.db import clock
from tenants.db.batches import BATCH
from tenants.db.sql import Statement, rows
from tenants.models import PastTotals, Subtotal

_MERGED = "merged"
_MERGE_AFTER = timedelta(hours=1)
_PAST_KEPT = timedelta(days=2)

_ADD = Statement(
    """
    INSERT INTO tenants_subtotal AS total (source, name, amount, changed_at)
    SELECT new.* FROM ROWS(additions: source text, name text, amount bigint, changed_at timestamptz) new
    WHERE TRUE ON CONFLICT (name, source) DO UPDATE SET
        amount = total.amount + excluded.amount,
        changed_at = CASE WHEN excluded.changed_at > total.changed_at THEN excluded.changed_at ELSE total.changed_at END
    """,
    prepared=True,
)


def add(amounts: Mapping[str, int]) -> None:
    """Joins the caller's transaction. Rows are written in one order, so that two threads cannot deadlock."""
    source, now = _source(os.getpid()), clock.now()
    _ADD.run(additions=rows((source, name, amount, now) for name, amount in sorted(amounts.items())))


def read() -> Counter[str]:
    return Counter(dict(Subtotal.objects.values_list("name").annotate(Sum("amount"))))


def read_since(moment: datetime) -> tuple[datetime, Counter[str]]:
    """The last time up to that moment at which the counters were noted, or else their start; and their rise since."""
    past = PastTotals.objects.filter(noted_at__lte=moment).order_by("noted_at").last()
    return (past.noted_at, read() - Counter(past.amounts)) if past else (counted_since(), read())


def note_present() -> None:
    now = clock.now()
    PastTotals.objects.create(noted_at=now, amounts=read())
    PastTotals.objects.filter(noted_at__lt=now - _PAST_KEPT).delete()


def changed_since(names: Iterable[str], moment: datetime) -> bool:
    return Subtotal.objects.filter(name__in=names, changed_at__gt=moment).exists()


def counted_since() -> datetime:
    """When the table was made."""
    since: datetime = MigrationRecorder.Migration.objects.get(app="tenants", name__endswith="_subtotal").applied
    return since


@transaction.atomic
def merge_old_rows() -> None:
    """Processes come and go, and their rows must not pile up."""
    old = Subtotal.objects.exclude(source=_MERGED).filter(changed_at__lt=clock.now() - _MERGE_AFTER)
    if ids := list(old.select_for_update(skip_locked=True).values_list("pk", flat=True)[: 10 * BATCH]):
        taken = Subtotal.objects.filter(pk__in=ids)
        sums = taken.values_list("name").annotate(Sum("amount"), Max("changed_at")).order_by("name")
        _ADD.run(additions=rows((_MERGED, *row) for row in sums))
        taken.delete()


@cache
def _source(_process_id: int) -> str:
    """Drawn by chance, since containers may share both their host name and their process ids."""
    return uuid.uuid4().hex
