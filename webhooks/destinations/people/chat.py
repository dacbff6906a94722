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
from webhooks.destinations.people.wording import Notice
from webhooks.models.endpoints import origin_of

_SECONDS = 20


class ChatDestination(ABC):
    limits: Limits

    def __init__(self, config: EndpointConfig) -> None:
        self._config, self._client = config, Client(config)

    @staticmethod
    @abstractmethod
    def notice(message: Message, readers: Readers, among: int) -> Notice:
        """Harmless in this chat, and so short that `among` of them stay within its size limit."""

    @abstractmethod
    def body(self, notices: Sequence[Notice]) -> dict[str, Any]:
        """One chat message."""

    def send(self, messages: Sequence[Message], probe: str = "") -> Result:
        readers = Readers.of(self._config)
        body = msgspec.json.encode(self.body([self.notice(one, readers, len(messages)) for one in messages]))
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
        show=lambda message, readers, among: str(destination.notice(message, readers, among)),
        when_refused=when_refused,
    )
