"""Access tokens by OAuth2's client credentials grant (RFC 6749, section 4.4)."""

import base64
import math
import re
import threading
import time
from collections.abc import Mapping
from http import HTTPStatus
from typing import Annotated, NamedTuple
from urllib.parse import quote, urlencode

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from webhooks.destinations.http import addresses, proxy, transport
from webhooks.destinations.http.connections import Answer
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.tls import Tls
from webhooks.destinations.interface import Failure

TYPE = "oauth2"
MAX_LENGTH = 2000
"""Of the client id, the secret and the scope, each."""

_FIELDS = ("type", "token_url", "client_id", "client_secret", "scope")
_SCOPE = re.compile(r"[ !#-\[\]-~]*")
_MAX_ANSWER_BYTES = 64_000
_RENEW_EARLY_SECONDS = 30
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class NoToken(NamedTuple):
    failure: Failure
    detail: str
    """For the log, without credentials."""


class _Token(NamedTuple):
    text: str
    renew_at: float


class _Granted(msgspec.Struct):
    access_token: Annotated[str, msgspec.Meta(pattern=r"\A[!-~]+\Z", max_length=16_000)]
    token_type: str | None = None
    expires_in: float | None = None


class _Refusal(msgspec.Struct):
    error: str
    error_description: str | None = None


def check_auth(auth: Mapping[str, str]) -> dict[str, str]:
    """Returns it with `scope` filled in. `client_secret` may be missing, for a change that keeps the stored one."""
    if auth.get("type") != TYPE or not auth.keys() <= set(_FIELDS):
        raise ValidationError(_("The type must be oauth2, with token_url, client_id, client_secret and scope."))
    checked = {"scope": "", **auth}
    if not checked.get("token_url") or not checked.get("client_id"):
        raise ValidationError(_("Give the token URL and the client ID."))
    for name in ("client_id", "client_secret", "scope"):
        if len(text := checked.get(name, "")) > MAX_LENGTH or not text.isprintable():
            raise ValidationError(
                _("%(name)s must be one line of at most %(n)d characters.") % {"name": name, "n": MAX_LENGTH}
            )
    if not _SCOPE.fullmatch(checked["scope"]):
        raise ValidationError(_("Separate scopes by spaces, and write them in ASCII without quotes or backslashes."))
    try:
        return checked | {"token_url": addresses.check_url(checked["token_url"])}
    except ValidationError as error:
        raise ValidationError(_("Token URL: %(cause)s") % {"cause": error.messages[0]}) from None


def token_request(
    form: Mapping[str, str], client_id: str, client_secret: str, *, login_in_body: bool
) -> tuple[dict[str, str], bytes]:
    """The headers and the body for a token endpoint, whatever the grant."""
    headers = {"Content-Type": "application/x-www-form-urlencoded", "Accept": "application/json"}
    if login_in_body:
        form = {**form, "client_id": client_id, "client_secret": client_secret}
    else:
        headers["Authorization"] = basic(client_id, client_secret)
    return headers, urlencode(form, quote_via=quote).encode()


def basic(client_id: str, client_secret: str) -> str:
    """The `Authorization` value. Unlike plain HTTP, OAuth2 percent-encodes both parts first."""
    login = f"{quote(client_id, safe='')}:{quote(client_secret, safe='')}"
    return f"Basic {base64.b64encode(login.encode()).decode()}"


class Tokens:
    """One endpoint's token, in this process's memory. Of the threads that need a new one, only one asks."""

    def __init__(self, auth: Mapping[str, str], tls: Tls) -> None:
        self._auth, self._tls = auth, tls
        self._lock = threading.Lock()
        self._latest: _Token | NoToken | None = None
        self._login_in_body = False

    def get(self, deadline: Deadline, *, rejected: str = "") -> str | NoToken:
        """`rejected` is a token that the receiver has just answered with 401."""
        latest = self._latest
        if isinstance(latest, _Token) and latest.text != rejected and time.monotonic() < latest.renew_at:
            return latest.text
        if not self._lock.acquire(timeout=deadline.seconds_left):
            return _unanswered(Failure.TIMEOUT)
        try:
            if self._latest is latest or self._latest is None:
                self._latest = self._fetch(deadline)
            return self._latest.text if isinstance(self._latest, _Token) else self._latest
        finally:
            self._lock.release()

    def _fetch(self, deadline: Deadline) -> _Token | NoToken:
        """Servers take the login either in a header or in the form. The way that worked is tried first next time."""
        asked_at = time.monotonic()
        answer = self._ask(self._login_in_body, deadline)
        if isinstance(answer, Answer) and answer.status in _REFUSALS:
            other = self._ask(not self._login_in_body, deadline)
            if isinstance(other, Answer) and other.status == HTTPStatus.OK:
                answer, self._login_in_body = other, not self._login_in_body
            elif isinstance(other, Answer) and b"invalid_client" in answer.body:
                answer = other  # it may have got past the login, and name the real cause
        if isinstance(answer, Failure):
            return _unanswered(answer)
        return _token_in(answer, asked_at) or self._without_token(answer)

    def _ask(self, login_in_body: bool, deadline: Deadline) -> Answer | Failure:
        auth = self._auth
        form = {"grant_type": "client_credentials", **({"scope": auth["scope"]} if auth["scope"] else {})}
        headers, body = token_request(form, auth["client_id"], auth["client_secret"], login_in_body=login_in_body)
        return transport.fetch(
            "POST",
            auth["token_url"],
            headers=headers,
            body=body,
            seconds=deadline.seconds_left,
            max_bytes=_MAX_ANSWER_BYTES,
            tls=self._tls,
        )

    def _without_token(self, answer: Answer) -> NoToken:
        """Only the standard's two error fields are passed on, since the rest of an answer could hold a token."""
        try:
            refusal = msgspec.json.decode(answer.body, type=_Refusal)
            said = ": ".join(filter(None, [refusal.error, refusal.error_description]))
        except (ValueError, RecursionError):
            said = "without a bearer token"
        secret = self._auth["client_secret"]
        for spelling in (basic(self._auth["client_id"], secret).split()[1], quote(secret, safe=""), secret):
            said = said.replace(spelling, "***")
        failure = Failure.TOKEN_REFUSED if answer.status in _REFUSALS else Failure.TOKEN_UNAVAILABLE
        return NoToken(failure, f"token_url: {answer.status} {said}")


def _token_in(answer: Answer, asked_at: float) -> _Token | None:
    try:
        granted = msgspec.json.decode(answer.body, type=_Granted, strict=False)  # some give `expires_in` as text
    except (ValueError, RecursionError):
        return None
    if not 200 <= answer.status < 300 or not (granted.token_type or "bearer").lower().startswith("bearer"):
        return None
    seconds = granted.expires_in or math.inf  # without a lifetime, it serves until a 401
    return _Token(granted.access_token, asked_at + seconds - min(_RENEW_EARLY_SECONDS, seconds / 10))


def _unanswered(cause: Failure) -> NoToken:
    return NoToken(cause if cause in proxy.FAILURES else Failure.TOKEN_UNAVAILABLE, f"token_url: {cause.value}")
