"""Makes a form take effect once, however often the browser sends it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from hashlib import sha256

from django.utils import timezone
from django_stubs_ext import StrOrPromise

from tenants.db.batches import delete_in_batches
from tenants.errors import Conflict
from tenants.models import Submission

KEPT = timedelta(days=30)  # longer than any session


def was_made(token: str) -> bool:
    return bool(token) and Submission.objects.filter(pk=_digest(token)).exists()


@contextmanager
def once(token: str, refusal: StrOrPromise) -> Iterator[None]:
    """Of several requests with one token, one runs the block. If that fails, the token is free again."""
    if not token:
        yield
        return
    submission, is_first = Submission.objects.get_or_create(pk=_digest(token))
    if not is_first:
        raise Conflict(refusal)
    try:
        yield
    except Exception:
        submission.delete()
        raise


def forget_old() -> None:
    delete_in_batches(Submission.objects.filter(created_at__lt=timezone.now() - KEPT))


def _digest(token: str) -> str:
    return sha256(token.encode()).hexdigest()
