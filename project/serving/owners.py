"""Whose share of the threads a request uses. This decides only where it waits, and never what it may do."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.db import close_old_connections
from django.http import parse_cookie

from apikeys.api.authentication import caller_in
from project.serving.threads import FairThreads
from tenants.admin.addresses import parse_address
from tenants.context import all_cities
from tenants.models import Membership

# A city's requests go by its slug, which has no brackets.
ANONYMOUS = "(anonymous callers)"
_STAFF = "(staff without a city)"
_LOOKUPS = "(callers not yet identified)"
_PROBES = ("/healthz", "/readyz", "/metrics")
_REMEMBERED = 100_000
_SESSION_SECONDS = 60


class _Shares(NamedTuple):
    """Whose threads a key or a session may use."""

    owners: tuple[str, ...]
    until: float = math.inf


class Owners:
    """Looks a key up once, since it never changes its city. A session ends, and its person joins and leaves teams."""

    def __init__(self, threads: FairThreads) -> None:
        self._threads = threads
        self._known: OrderedDict[int, _Shares] = OrderedDict()

    async def of(self, environ: dict[str, Any]) -> str:
        path = environ["PATH_INFO"]
        if path in _PROBES:
            return f"({path})"
        credential, find = _credential_in(environ)
        if not credential:
            return ANONYMOUS
        shares = self._known.get(hash(credential))
        if not shares or shares.until < time.monotonic():
            if not (shares := await self._threads.run(_LOOKUPS, partial(_look_up, find, credential))):
                return ANONYMOUS
            self._known[hash(credential)] = shares
            if len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)
        # Anyone can write any slug into an address, so it only chooses among the caller's own cities.
        if (address := parse_address(path)) and address.slug in shares.owners:
            return address.slug
        return shares.owners[0]

    def forget(self, environ: dict[str, Any]) -> None:
        """So that the holder of a revoked key cannot crowd its city out."""
        self._known.pop(hash(_credential_in(environ)[0]), None)


def _credential_in(environ: dict[str, Any]) -> tuple[str, Callable[[str], _Shares | None]]:
    authorization = environ.get("HTTP_AUTHORIZATION", "")
    if authorization[:6].lower() == "bearer":  # a proxy may put a Basic password in front of the admin
        return authorization, _city_of_key
    return parse_cookie(environ.get("HTTP_COOKIE", "")).get(settings.SESSION_COOKIE_NAME, ""), _cities_of_session


def _look_up(find: Callable[[str], _Shares | None], credential: str) -> _Shares | None:
    close_old_connections()
    return find(credential)


def _city_of_key(authorization: str) -> _Shares | None:
    caller = caller_in(authorization)
    return _Shares((caller.city_slug,)) if caller else None


def _cities_of_session(session_key: str) -> _Shares | None:
    if not (session_key.isalnum() and (user := SessionStore(session_key).get(SESSION_KEY))):
        return None
    with all_cities():
        slugs = sorted(Membership.objects.filter(user=user).values_list("municipality__slug", flat=True))
    return _Shares(tuple(slugs) or (_STAFF,), time.monotonic() + _SESSION_SECONDS)
