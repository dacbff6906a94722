"""The record of sent forms, by which requests in different processes wait for each other."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import models
from django.utils import timezone

from tenants.db.batches import delete_in_batches, in_batches
from tenants.encryption.digests import plain_digest
from tenants.models import Submission

KEPT = timedelta(days=30)  # longer than any session
DOUBLE_CLICK = timedelta(seconds=10)
"""For this long after its answer, a form that is sent again gets the same answer."""
LONGEST_WAIT = timedelta(seconds=20)
ABANDONED_AFTER = timedelta(minutes=2)
"""A process that was killed in the middle of a change keeps others from that row for this long."""


def claim(digest: str) -> Submission | None:
    """None if this request is the first. Otherwise the earlier one, once it has finished or the wait is over."""
    end = time.monotonic() + LONGEST_WAIT.total_seconds()
    while True:
        submission, is_new = Submission.objects.get_or_create(pk=digest, defaults={"is_running": True})
        if is_new:
            return None
        if not submission.is_running or time.monotonic() > end:
            return submission
        time.sleep(0.05)


def finish(digest: str, answer: str) -> None:
    Submission.objects.filter(pk=digest).update(is_running=False, answer=answer)


def release(digest: str) -> None:
    Submission.objects.filter(pk=digest).delete()


@contextmanager
def exclusively(row: models.Model) -> Iterator[bool]:
    """Forms that change one row take turns, though outside any transaction. False if the wait was too long."""
    digest = plain_digest(f"{row._meta.label} {row.pk}")
    Submission.objects.filter(pk=digest, created_at__lt=timezone.now() - ABANDONED_AFTER).delete()
    is_ours = claim(digest) is None
    try:
        yield is_ours
    finally:
        if is_ours:
            release(digest)


def forget_old() -> None:
    now = timezone.now()
    delete_in_batches(Submission.objects.filter(created_at__lt=now - KEPT))
    answered = Submission.objects.filter(created_at__lt=now - ABANDONED_AFTER).exclude(answer="")
    in_batches(answered, lambda batch: batch.update(answer=""))
