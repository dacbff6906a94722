"""What a webhook looks like on the wire. A further profile is one more entry in `PROFILES`."""

import base64
import hashlib
import hmac
import re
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
JSON = "application/json"
# Not left to `b64decode`, whose strictness differs between versions of Python.
_STANDARD_SECRET = re.compile(SECRET_PREFIX + r"(?=.)(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


class Secret:
    """An endpoint's secret. The profiles key with its whole text, Standard Webhooks with the decoded bytes."""

    def __init__(self, text: str) -> None:
        self._text = hmac.new(text.encode(), digestmod=hashlib.sha256)
        self._bytes = hmac.new(_standard_key(text), digestmod=hashlib.sha256)

    def hex(self, content: bytes) -> str:
        mac = self._text.copy()
        mac.update(content)
        return mac.hexdigest()

    def standard(self, content: bytes) -> str:
        mac = self._bytes.copy()
        mac.update(content)
        return base64.b64encode(mac.digest()).decode()


def _standard_key(text: str) -> bytes:
    """A secret from another system may be any text. Unless it has the standard's form, its bytes are the key."""
    return base64.b64decode(text.removeprefix(SECRET_PREFIX)) if _STANDARD_SECRET.fullmatch(text) else text.encode()


class Envelope(NamedTuple):
    """What a request's headers say about its body."""

    id: str
    type: str | None
    """A batch has none."""
    media_type: str


class Signing(NamedTuple):
    brand: str
    secrets: Sequence[Secret]
    """The newest first. There are two while a rotation overlaps."""
    timestamp: int


@dataclass(frozen=True)
class Profile:
    label: StrOrPromise
    fields: Callable[[Message], dict[str, Any]]
    own_headers: Callable[[Envelope, bytes, Signing], dict[str, str]]
    signs_time: bool
    deadline: float
    """Seconds for the whole attempt."""
    waits: tuple[timedelta, ...]
    bodies_have_ids: bool = True
    media_type: str = JSON
    batch_media_type: str = JSON
    gone_disables: bool = False
    """Whether a 410 disables the endpoint. If not, it is retried like any other refusal."""

    def body(self, message: Message) -> bytes:
        return msgspec.json.encode({**self.fields(message), "data": msgspec.Raw(message.data)})

    def headers(self, message: Message, body: bytes, signing: Signing) -> dict[str, str]:
        return self.headers_for(Envelope(message.id, message.type, self.media_type), body, signing)

    def headers_for(self, envelope: Envelope, body: bytes, signing: Signing) -> dict[str, str]:
        signed = f"{envelope.id}.{signing.timestamp}.".encode() + body
        return {
            "Content-Type": envelope.media_type,
            **self.own_headers(envelope, body, signing),
            "webhook-id": envelope.id,
            "webhook-timestamp": str(signing.timestamp),
            "webhook-signature": " ".join([f"v1,{secret.standard(signed)}" for secret in signing.secrets]),
        }


def _timestamped_fields(m: Message) -> dict[str, Any]:
    return {"id": m.id, "object": "event", "type": m.type, "livemode": m.livemode, "created_at": m.created_at}


def _timestamped_headers(envelope: Envelope, body: bytes, signing: Signing) -> dict[str, str]:
    signed = f"{signing.timestamp}.".encode() + body
    # The old secret comes last: a receiver that reads the header into a map keeps only the last v1.
    signatures = "".join([f",v1={secret.hex(signed)}" for secret in signing.secrets])
    return {
        "User-Agent": f"{signing.brand}-Webhooks/1.0",
        **({f"{signing.brand}-Event": envelope.type} if envelope.type is not None else {}),
        f"{signing.brand}-Signature": f"t={signing.timestamp}{signatures}",
    }


def _simple_fields(m: Message) -> dict[str, Any]:
    return {"event_type": m.type, "timestamp": m.created_at, "municipality_id": m.municipality_id}


def _simple_headers(envelope: Envelope, body: bytes, signing: Signing) -> dict[str, str]:
    # There is room for one signature, so the old secret signs until the overlap ends.
    return {
        "User-Agent": f"{signing.brand.lower()}-webhooks/1.0",
        "X-Signature": f"sha256={signing.secrets[-1].hex(body)}",
    }


def _cloudevents_fields(m: Message) -> dict[str, Any]:
    return {
        "specversion": "1.0",
        "id": m.id,
        "source": f"urn:uuid:{m.municipality_id}",  # the id, since a city's short name can change
        "type": m.type,
        "time": m.created_at,
        "datacontenttype": JSON,
        "livemode": m.livemode,
    }


def _cloudevents_headers(envelope: Envelope, body: bytes, signing: Signing) -> dict[str, str]:
    return {"User-Agent": f"{signing.brand}-Webhooks/1.0"}


def _minutes(*waits: int) -> tuple[timedelta, ...]:
    return tuple(timedelta(minutes=wait) for wait in waits)


_THREE_DAYS = _minutes(1, 5, 30, 2 * 60, 6 * 60, 12 * 60, 24 * 60, 24 * 60)

DEFAULT_PROFILE = "timestamped"
PROFILES = {
    "timestamped": Profile(
        _("Signature with a timestamp; 9 attempts over about 3 days"),
        _timestamped_fields,
        _timestamped_headers,
        signs_time=True,
        deadline=10,
        waits=_THREE_DAYS,
    ),
    "simple": Profile(
        _("Simple signature; 4 attempts over about 36 minutes"),
        _simple_fields,
        _simple_headers,
        signs_time=False,
        deadline=30,
        waits=_minutes(1, 5, 30),
        bodies_have_ids=False,
    ),
    "cloudevents": Profile(
        _("CloudEvents 1.0 with a Standard Webhooks signature; 9 attempts over about 3 days"),
        _cloudevents_fields,
        _cloudevents_headers,
        signs_time=True,
        deadline=10,
        waits=_THREE_DAYS,
        media_type="application/cloudevents+json",
        batch_media_type="application/cloudevents-batch+json",
        gone_disables=True,
    ),
}


def profile_choices() -> list[tuple[str, StrOrPromise]]:
    return [(name, profile.label) for name, profile in PROFILES.items()]


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
