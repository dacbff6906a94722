"""Whose share of the threads a request uses."""

import time
from collections import OrderedDict
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.backends.db import SessionStore
from django.db import close_old_connections
from django.http import parse_cookie

from apikeys.api.authentication import CHECKED, OPERATOR_CHECKED, KeyCheck, token_in
from apikeys.auth.admission import Credentials, Stray, admit_all
from apikeys.auth.callers import Caller
from apikeys.operator.callers import Operator, identify_operators
from project.monitoring import PROBES
from project.serving.batches import Batches
from project.serving.threads import FairThreads
from project.sso import attempts
from tenants.accounts import visits
from tenants.admin.addresses import parse_address
from tenants.context import all_cities
from tenants.models import Membership

# A city's requests go by its slug, which has no brackets.
ANONYMOUS = "(anonymous callers)"
_STAFF = "(staff without a city)"
_LOOKUPS = "(session checks)"
_OPERATOR_API = "/api/operator/"
_REMEMBERED = 10_000
_SESSION_SECONDS = 60


class _Session(NamedTuple):
    owners: tuple[str, ...]
    until: float
    """A session ends, and its person joins and leaves teams."""


class Owners:
    def __init__(self, threads: FairThreads) -> None:
        self._threads = threads
        # A batch begins after all its requests have arrived, so none of them misses a revocation.
        self._keys = Batches(threads, "(key checks)", _check_keys)
        self._operator_keys = Batches(threads, "(operator key checks)", _check_operator_keys)
        self._sessions: OrderedDict[int, _Session] = OrderedDict()

    async def of(self, environ: dict[str, Any]) -> str:
        """Leaves the check of a key in `environ`, so that the view need not repeat it."""
        path = environ["PATH_INFO"]
        if path in PROBES:
            return f"({path})"
        if token := token_in(environ):
            if path.startswith(_OPERATOR_API):
                began_at, operators = await self._operator_keys.add(token)
                environ[OPERATOR_CHECKED] = KeyCheck(operator := operators.get(token), began_at)
                # A line for each key, so that a busy publisher does not hold up the revocation of a city's key.
                return f"(operator key {operator.id})" if operator else ANONYMOUS
            began_at, callers = await self._keys.add(credentials := Credentials.of(token, environ))
            check = environ[CHECKED] = KeyCheck(callers.get(credentials), began_at)
            return check.caller.city_slug if isinstance(check.caller, Caller) else ANONYMOUS
        cookies = parse_cookie(environ.get("HTTP_COOKIE", ""))
        if path.startswith(attempts.CALLBACKS) and environ["REQUEST_METHOD"] == "GET":
            return await self._threads.run(_LOOKUPS, partial(_provider_for, cookies, environ["QUERY_STRING"]))
        owners = await self._of_session(cookies)
        # Anyone can write any slug into an address, so it only chooses among the caller's own cities.
        if (address := parse_address(path)) and address.slug in owners:
            return address.slug
        return owners[0]

    async def _of_session(self, cookies: dict[str, str]) -> tuple[str, ...]:
        if not (key := cookies.get(settings.SESSION_COOKIE_NAME, "")).isalnum():
            return (ANONYMOUS,)
        session = self._sessions.get(hash(key))
        if not session or session.until < time.monotonic():
            if not (session := await self._threads.run(_LOOKUPS, partial(_look_up, key))):
                return (ANONYMOUS,)
            self._sessions[hash(key)] = session
            if len(self._sessions) > _REMEMBERED:
                self._sessions.popitem(last=False)
        return session.owners


def _check_keys(presented: list[Credentials]) -> tuple[float, Mapping[Credentials, Caller | Stray]]:
    return time.monotonic(), admit_all(set(presented))


def _check_operator_keys(tokens: list[str]) -> tuple[float, Mapping[str, Operator]]:
    return time.monotonic(), identify_operators(set(tokens))


def _provider_for(cookies: dict[str, str], query: str) -> str:
    """The return from an identity provider waits for that provider. One that hangs must hold up no other sign-in."""
    close_old_connections()
    key = cookies.get(settings.SESSION_COOKIE_NAME, "")
    attempt = key.isalnum() and attempts.find(SessionStore(key), dict(parse_qsl(query)).get("state", ""))
    return f"(identity provider of {attempt.city})" if attempt else ANONYMOUS


def _look_up(session_key: str) -> _Session | None:
    close_old_connections()
    session = SessionStore(session_key)
    if visit := visits.present(session):
        return _Session((visit.grant.city.slug,), time.monotonic() + _SESSION_SECONDS)
    if not (user := session.get(SESSION_KEY)):
        return None
    with all_cities():
        slugs = sorted(Membership.objects.filter(user=user).values_list("municipality__slug", flat=True))
    return _Session(tuple(slugs) or (_STAFF,), time.monotonic() + _SESSION_SECONDS)
