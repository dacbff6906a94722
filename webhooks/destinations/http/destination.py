"""The destination for webhooks: a signed POST."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import msgspec
from django.conf import settings
from django.utils.functional import cached_property

from tenants.db import clock
from webhooks.destinations import templates
from webhooks.destinations.config import EndpointConfig
from webhooks.destinations.http.bodies import Shape
from webhooks.destinations.http.client import Client
from webhooks.destinations.http.connections import Answer
from webhooks.destinations.http.oauth2 import NoToken
from webhooks.destinations.http.profiles import DEFAULT_PROFILE, PROFILES, Envelope, Secret, Signing, new_secret
from webhooks.destinations.interface import Failure, Limits, Message, Result
from webhooks.models import Delivery

EXCERPT_LENGTH = 500
LONGEST_RETRY_AFTER = timedelta(hours=1)
_STALE_BY_SECONDS = 3600
_OVERLOADED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class HttpDestination:
    def __init__(self, config: EndpointConfig) -> None:
        self._config, self._client = config, Client(config)
        # A profile that only a newer version knows makes `send` fail, and is retried like the default one.
        self.limits = Limits(
            PROFILES.get(config.profile, PROFILES[DEFAULT_PROFILE]).waits,
            batch_size=config.batch_size,
            max_per_minute=config.max_per_minute,
            ordered=config.ordered,
            fields=templates.fields_read(config.template) if config.template else None,
        )

    def send(self, messages: Sequence[Message], probe: str = "") -> Result:
        try:
            envelope, body = self._shape.envelope(messages), self._shape.body(messages)
        except templates.BodyTooLarge:
            return Result(accepted=False, failure=Failure.BODY_TOO_LARGE)
        result = self._post(envelope, body, probe)
        return result._replace(batch_id=envelope.id) if self._shape.is_batch else result

    def _post(self, envelope: Envelope, body: bytes, probe: str) -> Result:
        profile = self._shape.profile
        headers = self._custom_headers | profile.headers_for(envelope, body, self._signing(probe))
        answer = self._client.post(headers, body, profile.deadline)
        if isinstance(answer, NoToken):
            return Result(False, excerpt=_NOT_TEXT.sub("", answer.detail[:EXCERPT_LENGTH]), failure=answer.failure)
        if isinstance(answer, Failure):
            return Result(accepted=False, failure=answer)
        if 200 <= answer.status < 300:
            return Result(True, answer.status, self._excerpt(answer))
        wait = requested_wait(answer.retry_after, clock.estimate())
        gone = answer.status == HTTPStatus.GONE and profile.gone_disables
        return Result(False, answer.status, self._excerpt(answer), None, wait, answer.status in _OVERLOADED, gone)

    @cached_property
    def _shape(self) -> Shape:
        config = self._config
        return Shape(PROFILES[config.profile], config.batch_size > 1, config.template, config.city_slug)

    @cached_property
    def _custom_headers(self) -> dict[str, str]:
        return msgspec.json.decode(self._config.headers_json or "{}", type=dict[str, str])

    @cached_property
    def _secrets(self) -> list[Secret]:
        return [Secret(text) for text in (self._config.secret, self._config.previous_secret) if text]

    def _signing(self, probe: str) -> Signing:
        now, overlap_ends_at = clock.estimate(), self._config.previous_secret_expires_at
        secrets = self._secrets if overlap_ends_at and overlap_ends_at > now else self._secrets[:1]
        timestamp = int(now.timestamp())
        if probe == Delivery.Probe.WRONG_SIGNATURE:
            secrets = [Secret(new_secret())]
        elif probe == Delivery.Probe.STALE:
            timestamp -= _STALE_BY_SECONDS
        return Signing(settings.STADTTOR_BRAND, secrets, timestamp)

    def _excerpt(self, answer: Answer) -> str:
        text = answer.text
        for value in self._custom_headers.values():
            if len(value) >= 8:  # long enough to be a credential, which an echo must not reveal
                text = text.replace(value, "***")
        return _NOT_TEXT.sub("", text[:EXCERPT_LENGTH])


def requested_wait(retry_after: str, now: datetime) -> timedelta:
    """What a `Retry-After` header asks for, up to an hour. Junk asks for nothing."""
    value = retry_after.strip()
    try:
        if value.isascii() and value.isdecimal():
            seconds = float(value)
        else:
            moment = parsedate_to_datetime(value)
            seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    except (ValueError, OverflowError):
        return timedelta()
    return timedelta(seconds=min(max(seconds, 0), LONGEST_RETRY_AFTER.total_seconds()))
