"""What a webhook looks like on the wire. A further profile is one more entry in `PROFILES`."""

import base64
import hashlib
import hmac
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import msgspec
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from webhooks.destinations.interface import Message

SECRET_PREFIX = "whsec_"


class Secret:
    """An endpoint's secret. The profiles key with its whole text, Standard Webhooks with the decoded bytes."""

    def __init__(self, text: str) -> None:
        self._text = hmac.new(text.encode(), digestmod=hashlib.sha256)
        self._bytes = hmac.new(base64.b64decode(text.removeprefix(SECRET_PREFIX)), digestmod=hashlib.sha256)

    def hex(self, content: bytes) -> str:
        mac = self._text.copy()
        mac.update(content)
        return mac.hexdigest()

    def standard(self, content: bytes) -> str:
        mac = self._bytes.copy()
        mac.update(content)
        return base64.b64encode(mac.digest()).decode()


class Signing(NamedTuple):
    brand: str
    secrets: Sequence[Secret]
    """The newest first. There are two while a rotation overlaps."""
    timestamp: int


@dataclass(frozen=True)
class Profile:
    label: StrOrPromise
    fields: Callable[[Message], dict[str, Any]]
    own_headers: Callable[[Message, bytes, Signing], dict[str, str]]
    signs_time: bool
    deadline: float
    """Seconds for the whole attempt."""
    waits: tuple[timedelta, ...]

    def body(self, message: Message) -> bytes:
        return msgspec.json.encode({**self.fields(message), "data": msgspec.Raw(message.data)})

    def headers(self, message: Message, body: bytes, signing: Signing) -> dict[str, str]:
        signed = f"{message.id}.{signing.timestamp}.".encode() + body
        return {
            "Content-Type": "application/json",
            **self.own_headers(message, body, signing),
            "webhook-id": message.id,
            "webhook-timestamp": str(signing.timestamp),
            "webhook-signature": " ".join([f"v1,{secret.standard(signed)}" for secret in signing.secrets]),
        }


def _timestamped_fields(m: Message) -> dict[str, Any]:
    return {"id": m.id, "object": "event", "type": m.type, "livemode": m.livemode, "created_at": m.created_at}


def _timestamped_headers(message: Message, body: bytes, signing: Signing) -> dict[str, str]:
    signed = f"{signing.timestamp}.".encode() + body
    # The old secret comes last: a receiver that reads the header into a map keeps only the last v1.
    signatures = "".join([f",v1={secret.hex(signed)}" for secret in signing.secrets])
    return {
        "User-Agent": f"{signing.brand}-Webhooks/1.0",
        f"{signing.brand}-Event": message.type,
        f"{signing.brand}-Signature": f"t={signing.timestamp}{signatures}",
    }


def _simple_fields(m: Message) -> dict[str, Any]:
    return {"event_type": m.type, "timestamp": m.created_at, "municipality_id": m.municipality_id}


def _simple_headers(message: Message, body: bytes, signing: Signing) -> dict[str, str]:
    # There is room for one signature, so the old secret signs until the overlap ends.
    return {
        "User-Agent": f"{signing.brand.lower()}-webhooks/1.0",
        "X-Signature": f"sha256={signing.secrets[-1].hex(body)}",
    }


def _minutes(*waits: int) -> tuple[timedelta, ...]:
    return tuple(timedelta(minutes=wait) for wait in waits)


DEFAULT_PROFILE = "timestamped"
PROFILES = {
    "timestamped": Profile(
        _("Signature with a timestamp; 9 attempts over about 3 days (recommended)"),
        _timestamped_fields,
        _timestamped_headers,
        signs_time=True,
        deadline=10,
        waits=_minutes(1, 5, 30, 2 * 60, 6 * 60, 12 * 60, 24 * 60, 24 * 60),
    ),
    "simple": Profile(
        _("Simple signature; 4 attempts over about 36 minutes"),
        _simple_fields,
        _simple_headers,
        signs_time=False,
        deadline=30,
        waits=_minutes(1, 5, 30),
    ),
}


def profile_choices() -> list[tuple[str, StrOrPromise]]:
    return [(name, profile.label) for name, profile in PROFILES.items()]


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
