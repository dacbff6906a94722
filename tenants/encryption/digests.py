"""Digests, which find a row by a value without storing it. One that is short enough to guess needs a keyed one."""

import hashlib
from collections.abc import Callable

from django.conf import settings
from django.utils.crypto import salted_hmac

from tenants.encryption import present_text

_recomputations: list[Callable[[], int]] = []


def plain_digest(text: str) -> str:
    """A long random secret needs neither a key, salt nor a slow hash."""
    return hashlib.sha256(text.encode()).hexdigest()


def digest(purpose: str, value: str | bytes) -> str:
    """The keyed one to store."""
    return salted_hmac(purpose, value, secret_keys()[0], algorithm="sha256").hexdigest()


def digests(purpose: str, value: str | bytes) -> list[str]:
    """Those to look for: a row from before a change of the secret key may still have an old key's."""
    return [salted_hmac(purpose, value, key, algorithm="sha256").hexdigest() for key in secret_keys()]


def secret_keys() -> list[str]:
    """The present key, then the old ones. A generated file counts as it is now, so running processes follow it."""
    file = settings.STADTTOR_SECRET_KEY_FILE
    keys = [line.strip() for line in present_text(file).splitlines()] if file else [settings.SECRET_KEY]
    return [key for key in (*keys, settings.STADTTOR_OLD_SECRET_KEY) if key]


def on_new_secret_key(recompute: Callable[[], int]) -> None:
    """Declare, in an app's `ready()`, a function that renews its digests of the cities in view, and counts them."""
    _recomputations.append(recompute)


def recompute() -> int:
    """For the cities that are in view."""
    return sum(renew() for renew in _recomputations)
