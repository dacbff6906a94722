"""The links in mail to a recipient. Each proves that its holder reads that mailbox, and serves one purpose."""

from typing import Literal, Protocol
from uuid import UUID

from django.utils.crypto import salted_hmac

from tenants.mail import absolute_url

Purpose = Literal["confirm", "unsubscribe"]


class Mailbox(Protocol):
    """An `Endpoint` or its `EndpointConfig`."""

    @property
    def id(self) -> UUID: ...
    @property
    def url(self) -> str: ...
    @property
    def secret(self) -> str: ...


def token_for(purpose: Purpose, mailbox: Mailbox) -> str:
    """Keyed with the endpoint's secret, which nobody is shown, so the links outlive a move to another installation."""
    return salted_hmac(f"webhooks.{purpose}", mailbox.url, mailbox.secret, algorithm="sha256").hexdigest()[:32]


def link_to(purpose: Purpose, mailbox: Mailbox) -> str:
    """Written out, since `reverse` would load every page of the admin into a send loop."""
    return absolute_url(f"/mail/{purpose}/{mailbox.id.hex}/{token_for(purpose, mailbox)}/")
