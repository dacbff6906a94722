"""Posting to one endpoint, with its own token, client certificate and roots."""

import re
import threading
from datetime import datetime
from http import HTTPStatus

import msgspec
from django.utils.functional import cached_property

from tenants.db import clock
from webhooks.destinations.config import EndpointConfig
from webhooks.destinations.http import certificates, transport
from webhooks.destinations.http.connections import Answer
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.oauth2 import NoToken, Tokens
from webhooks.destinations.http.tls import Tls
from webhooks.destinations.interface import Failure

_RECOGNISABLE_LENGTH = 64


class Client:
    """Made from one `EndpointConfig`, so a token is never another endpoint's, and does not outlive a change."""

    def __init__(self, config: EndpointConfig) -> None:
        self._config = config
        self._tokens: Tokens | None = None
        self._lock = threading.Lock()

    def post(self, headers: dict[str, str], body: bytes, seconds: float) -> Answer | Failure | NoToken:
        """`seconds` is for all of it: the token, the request, and after a 401 both once more."""
        if self._expires_at and self._expires_at < clock.estimate():
            return Failure.CLIENT_CERTIFICATE_EXPIRED  # many receivers would only hang up, or answer a bare 400
        if not self._config.auth_json:
            return transport.post(self._config.url, headers, body, seconds, self._tls)
        deadline, rejected = Deadline(seconds), ""
        while True:
            token = self._shared_tokens().get(deadline, rejected=rejected)
            if isinstance(token, NoToken):
                return token
            with_token = headers | {"Authorization": f"Bearer {token}"}
            answer = transport.post(self._config.url, with_token, body, deadline.seconds_left, self._tls)
            if isinstance(answer, Failure):
                return answer
            if rejected or answer.status != HTTPStatus.UNAUTHORIZED:
                return answer._replace(text=_without(answer.text, token, rejected), answers_repeat=bool(rejected))
            rejected = token

    @cached_property
    def _tls(self) -> Tls:
        own = msgspec.json.decode(self._config.client_certificate_json or "{}")
        return transport.default_tls()._replace(roots=self._config.ca_certificate, **own)

    @cached_property
    def _expires_at(self) -> datetime | None:
        return certificates.describe(self._tls.certificate)[0].expires_at if self._tls.certificate else None

    def _shared_tokens(self) -> Tokens:
        with self._lock:
            self._tokens = self._tokens or Tokens(msgspec.json.decode(self._config.auth_json), self._tls)
            return self._tokens


def _without(text: str, *tokens: str) -> str:
    """An echo must not bring a token into the log, not even a long one whose end was not read."""
    for token in filter(None, tokens):
        text = text.replace(token, "***")
        if (start := token[:_RECOGNISABLE_LENGTH]) in text:
            text = re.sub(rf"{re.escape(start)}\S*", "***", text)
    return text
