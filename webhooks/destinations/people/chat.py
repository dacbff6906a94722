"""What the chat services have in common: one POST of JSON to a URL that is its own secret."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import msgspec
from django.conf import settings
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from webhooks.destinations.config import EndpointConfig
from webhooks.destinations.http import addresses
from webhooks.destinations.http.client import Client
from webhooks.destinations.http.profiles import PROFILES
from webhooks.destinations.http.results import result_of
from webhooks.destinations.interface import Limits, Message, Result
from webhooks.destinations.kind import Kind, Readers
from webhooks.destinations.people import wording
from webhooks.models.endpoints import origin_of

_SECONDS = 20


class ChatDestination(ABC):
    limits: Limits

    def __init__(self, config: EndpointConfig) -> None:
        self._config, self._client = config, Client(config)

    @abstractmethod
    def body(self, messages: Sequence[Message], readers: Readers) -> dict[str, Any]:
        """One chat message, within the service's size limit whatever the events hold."""

    def send(self, messages: Sequence[Message], probe: str = "") -> Result:
        body = msgspec.json.encode(self.body(messages, Readers.of(self._config)))
        headers = {"Content-Type": "application/json", "User-Agent": f"{settings.STADTTOR_BRAND}-Webhooks/1.0"}
        return result_of(self._client.post(headers, body, _SECONDS))


def chat_limits(*, batch_size: int, max_per_minute: int) -> Limits:
    """What piles up between two messages goes into the next one."""
    return Limits(PROFILES["timestamped"].waits, max_requests=1, batch_size=batch_size, max_per_minute=max_per_minute)


def chat_kind(
    name: str,
    label: StrOrPromise,
    destination: type[ChatDestination],
    *,
    address_help: StrOrPromise,
    when_refused: StrOrPromise,
) -> Kind:
    return Kind(
        name=name,
        label=label,
        destination=destination,
        address_label=_("URL"),
        address_help=address_help,
        check_address=addresses.check_url,
        origin=origin_of,
        options=frozenset({"language", "filter", "ca_certificate"}),
        show=wording.show,
        when_refused=when_refused,
    )
