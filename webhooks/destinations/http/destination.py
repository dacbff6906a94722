"""The destination for webhooks: a signed POST."""

from collections.abc import Sequence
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
from webhooks.destinations.http.profiles import DEFAULT_PROFILE, PROFILES, Envelope, Secret, Signing, new_secret
from webhooks.destinations.http.results import result_of
from webhooks.destinations.interface import Failure, Limits, Message, Result
from webhooks.models import Delivery

_STALE_BY_SECONDS = 3600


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
        result = result_of(answer, self._custom_headers.values())
        if isinstance(answer, Answer) and answer.answers_repeat:
            result = result._replace(was_repeated=True)
        return result._replace(gone=True) if result.status == HTTPStatus.GONE and profile.gone_disables else result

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
