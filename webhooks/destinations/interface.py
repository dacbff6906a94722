"""What the send loop and a destination know of each other."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple, Protocol
from uuid import UUID

from django.db import models
from django.utils.translation import gettext_lazy as _

MAX_BODY_BYTES = 1_000_000


class Message(NamedTuple):
    id: str
    type: str
    livemode: bool
    created_at: str
    municipality_id: UUID
    data: str
    """JSON text, sent as it is."""


class Failure(models.TextChoices):
    """Why an attempt got no answer."""

    ADDRESS_NOT_ALLOWED = "address_not_allowed", _("The address is not allowed")
    UNKNOWN_HOST = "unknown_host", _("The host name is unknown")
    CONNECTION_REFUSED = "connection_refused", _("The connection was refused")
    UNREACHABLE = "unreachable", _("The server cannot be reached")
    CERTIFICATE_EXPIRED = "certificate_expired", _("The certificate has expired")
    CERTIFICATE_WRONG_HOST = "certificate_wrong_host", _("The certificate is for another host")
    CERTIFICATE_UNTRUSTED = "certificate_untrusted", _("The certificate is not trusted")
    CLIENT_CERTIFICATE_REJECTED = "client_certificate_rejected", _("The client certificate was not accepted")
    CLIENT_CERTIFICATE_EXPIRED = "client_certificate_expired", _("The client certificate has expired")
    CLIENT_CERTIFICATE_REQUIRED = "client_certificate_required", _("The receiver asks for a client certificate")
    TLS_FAILED = "tls_failed", _("No encrypted connection could be made")
    CONNECTION_CLOSED = "connection_closed", _("The connection was closed without an answer")
    INVALID_RESPONSE = "invalid_response", _("The answer was not HTTP")
    TIMEOUT = "timeout", _("No answer in time")
    TOKEN_REFUSED = "token_refused", _("The access token was refused")
    TOKEN_UNAVAILABLE = "token_unavailable", _("The token server gave no usable answer")
    PROXY_DOWN = "proxy_down", _("The outgoing proxy cannot be reached")
    PROXY_LOGIN_REFUSED = "proxy_login_refused", _("The outgoing proxy refused the login")
    PROXY_DENIED = "proxy_denied", _("The outgoing proxy does not allow this address")
    MAIL_SERVER_DOWN = "mail_server_down", _("The mail server takes no mail")
    MAIL_REFUSED = "mail_refused", _("The mail was refused")
    MAIL_SERVER_BROKE_OFF = "mail_server_broke_off", _("The mail server did not confirm the mail")
    BODY_TOO_LARGE = "body_too_large", _("The filled-in template is larger than 1 MB")
    INTERNAL_ERROR = "internal_error", _("A fault in the sender")


OUTAGES = frozenset({Failure.PROXY_DOWN, Failure.PROXY_LOGIN_REFUSED, Failure.MAIL_SERVER_DOWN})
"""The operator's own way out is closed. That uses up no attempt, and says nothing about the receiver."""


class Result(NamedTuple):
    """What became of one request, and so of every message in it."""

    accepted: bool
    status: int | None = None
    """The receiver's status code, for the log."""
    excerpt: str | None = None
    """The start of its answer, for the log, without credentials."""
    failure: Failure | None = None
    retry_after: timedelta = timedelta()
    """How long the receiver asks the sender to wait."""
    overloaded: bool = False
    """The wait is meant for all messages, and not only for these."""
    gone: bool = False
    """The receiver wants nothing more, so the endpoint is disabled."""
    batch_id: str = ""
    """What the receiver knows the request by, if that is not an event's id."""
    was_repeated: bool = False
    """The receiver got the request twice, which counts against its rate."""


class Limits(NamedTuple):
    """What an endpoint's configuration and its kind of destination allow. The scheduling policy stays within it."""

    retry_waits: tuple[timedelta, ...]
    """The wait after a delivery's first failure, its second, and so on."""
    max_requests: int = 16
    """Open at one time, across all workers."""
    batch_size: int = 1
    """Messages in one request."""
    batch_bytes: int = MAX_BODY_BYTES
    """The most that the messages of one request may add up to. A single message always goes."""
    max_per_minute: int | None = None
    """Requests, spread evenly, across all workers."""
    ordered: bool = False
    """One request at a time, in the order of the event feed."""
    gather: timedelta = timedelta()
    """How long a message waits for others to fill its batch."""
    fields: frozenset[str] | None = None
    """The fields of `data` that it sends, if not all. Without a personal one, it is given none."""


class Destination(Protocol):
    """Made from one `EndpointConfig`, and kept until that changes. Making it must not fail or wait."""

    limits: Limits

    def send(self, messages: Sequence[Message], probe: str = "") -> Result:
        """Make one request, within a deadline. Several threads call this at once, and none may use the database.

        `probe` is a `Delivery.Probe` if the message belongs to a receiver check.
        """
