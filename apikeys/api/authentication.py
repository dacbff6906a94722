import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from apikeys.api.errors import ApiError
from apikeys.auth.admission import Credentials, Stray, admit_all, note_refusal
from apikeys.auth.callers import Caller

CHECKED = "stadttor.checked_key"
"""In a request's environment: the `KeyCheck` that the web server made to learn its city."""
OPERATOR_CHECKED = "stadttor.checked_operator_key"
SECONDS_A_CHECK_HOLDS = 0.25


class KeyCheck(NamedTuple):
    caller: Any
    began_at: float
    """By `time.monotonic`, and after the request arrived."""


def token_in(environ: Mapping[str, Any]) -> str:
    scheme, _space, token = str(environ.get("HTTP_AUTHORIZATION", "")).partition(" ")
    return token.strip(" ") if scheme.lower() == "bearer" else ""


def fresh_check(environ: Mapping[str, Any], name: str) -> KeyCheck | None:
    check: KeyCheck | None = environ.get(name)
    return check if check and time.monotonic() - check.began_at < SECONDS_A_CHECK_HOLDS else None


def _caller_of(environ: Mapping[str, Any]) -> Caller | Stray | None:
    if check := fresh_check(environ, CHECKED):
        caller: Caller | Stray | None = check.caller
        return caller
    credentials = Credentials.of(token_in(environ), environ)
    return admit_all([credentials]).get(credentials)


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Caller]:
        caller = _caller_of(request.META)
        if isinstance(caller, Caller):
            return None, caller
        if caller:
            note_refusal(caller)
        raise unauthenticated("API key")


def unauthenticated(wanted: str) -> ApiError:
    """One answer for every cause, so that nobody can probe which keys exist."""
    message = f"Send a valid {wanted} in the header `Authorization: Bearer <key>`."
    return ApiError("UNAUTHENTICATED", message, headers={"WWW-Authenticate": "Bearer"})
