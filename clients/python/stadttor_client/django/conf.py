"""Clients from the project's settings."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from stadttor_client import KeyChecker, Operator

T = TypeVar("T")

_shared_key_checker = cache(KeyChecker)  # so that requests share its connections


def key_checker() -> KeyChecker:
    return _configured(_shared_key_checker, timeout=float(getattr(settings, "STADTTOR_TIMEOUT", 3)))


def operator(**options: Any) -> Operator:
    return _configured(Operator, **options)


def _configured(client: Callable[..., T], **options: Any) -> T:
    url, key = (getattr(settings, name, None) or "" for name in ("STADTTOR_URL", "STADTTOR_OPERATOR_KEY"))
    try:
        return client(url, key, **options)
    except ValueError as error:
        raise ImproperlyConfigured(f"Check the settings STADTTOR_URL and STADTTOR_OPERATOR_KEY. {error}") from None
