"""Keyed digests, which find a row by a value that is short enough to guess from a plain hash."""

from collections.abc import Callable

from django.conf import settings
from django.utils.crypto import salted_hmac

_recomputations: list[Callable[[], int]] = []


def digest(purpose: str, value: str | bytes) -> str:
    """The one to store."""
    return salted_hmac(purpose, value, algorithm="sha256").hexdigest()


def digests(purpose: str, value: str | bytes) -> list[str]:
    """Those to look for: a row from before a change of the secret key may still have an old key's."""
    secrets = [settings.SECRET_KEY, *settings.STADTTOR_OLD_SECRET_KEYS]
    return [salted_hmac(purpose, value, secret, algorithm="sha256").hexdigest() for secret in secrets]


def on_new_secret_key(recompute: Callable[[], int]) -> None:
    """Declare, in an app's `ready()`, a function that renews the digests it stores and gives their number."""
    _recomputations.append(recompute)


def recompute_all() -> int:
    return sum(recompute() for recompute in _recomputations)
