"""What saving, showing and sending ask of a kind of destination. `kinds.py` lists the kinds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django_stubs_ext import StrOrPromise

from webhooks.destinations.config import EndpointConfig
from webhooks.destinations.interface import Destination, Message


class Readers(NamedTuple):
    """The people for whom a message is worded."""

    language: str
    city: str
    zone: ZoneInfo

    @classmethod
    def of(cls, config: EndpointConfig) -> "Readers":
        return cls(config.language, config.city_name, ZoneInfo(config.city_timezone))


@dataclass(frozen=True, kw_only=True)
class Kind:
    name: str
    """Stored in `Endpoint.kind`."""
    label: StrOrPromise
    destination: Callable[[EndpointConfig], Destination]

    # The address is stored, encrypted, in `Endpoint.url`, whatever its form.
    address_label: StrOrPromise
    address_help: StrOrPromise
    check_address: Callable[[str], object]
    """Raises `ValidationError`."""
    origin: Callable[[str], str]
    """The part of an address that holds no secret and names nobody. Given an origin, it returns it."""

    options: frozenset[str]
    """Which of `kinds.OPTIONS` its endpoints may have."""
    asks_consent: bool = False
    """The address is a mail address, and gets events only once it has confirmed."""
    show: Callable[[Message, Readers, int], str] | None = None
    """An event as it reads in a message of that many events. The admin needs it of every kind that is not signed."""
    when_refused: StrOrPromise = ""
    """What to do about a 4xx answer, where the advice for a vendor's receiver does not fit."""

    @property
    def is_signed(self) -> bool:
        """Whether it has a secret to hand over, and a receiver that can be checked."""
        return "profile" in self.options
