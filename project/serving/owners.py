"""Whose share of the threads a request uses. This decides only where it waits, and never what it may do."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.db import close_old_connections
from django.http import parse_cookie

from apikeys.api.authentication import caller_in
from project.serving.threads import FairThreads
from tenants.admin.addresses import parse_address

# A city's requests go by its slug, which has no brackets.
ANONYMOUS = "(anonymous callers)"
_STAFF = "(staff outside a city)"
_LOOKUPS = "(callers not yet identified)"
_PROBES = ("/healthz", "/readyz", "/metrics")
_REMEMBERED = 100_000


class Owners:
    """Looks each key and session up once. A key never changes its city."""

    def __init__(self, threads: FairThreads) -> None:
        self._threads = threads
        self._known: OrderedDict[int, str] = OrderedDict()

    async def of(self, environ: dict[str, Any]) -> str:
        path = environ["PATH_INFO"]
        if path in _PROBES:
            return f"({path})"
        credential, find = _credential_in(environ)
        if not credential:
            return ANONYMOUS
        if not (owner := self._known.get(hash(credential))):
            if not (owner := await self._threads.run(_LOOKUPS, partial(_look_up, find, credential))):
                return ANONYMOUS
            self._known[hash(credential)] = owner
            if len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)
        if owner is _STAFF and (address := parse_address(path)):
            return address.slug or _STAFF
        return owner

    def forget(self, environ: dict[str, Any]) -> None:
        """So that the holder of a revoked key cannot crowd its city out."""
        self._known.pop(hash(_credential_in(environ)[0]), None)


def _credential_in(environ: dict[str, Any]) -> tuple[str, Callable[[str], str | None]]:
    authorization = environ.get("HTTP_AUTHORIZATION", "")
    if authorization[:6].lower() == "bearer":  # a proxy may put a Basic password in front of the admin
        return authorization, _city_of_key
    return parse_cookie(environ.get("HTTP_COOKIE", "")).get(settings.SESSION_COOKIE_NAME, ""), _staff_if_signed_in


def _look_up(find: Callable[[str], str | None], credential: str) -> str | None:
    close_old_connections()
    return find(credential)


def _city_of_key(authorization: str) -> str | None:
    caller = caller_in(authorization)
    return caller.city_slug if caller else None


def _staff_if_signed_in(session_key: str) -> str | None:
    return _STAFF if session_key.isalnum() and SESSION_KEY in SessionStore(session_key) else None
