"""A mail address gets events only between confirming and unsubscribing. Nothing is kept for it outside that time."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext_lazy as _

from tenants import changes
from tenants.audit import Action, Actor, Channel
from tenants.context import all_cities
from tenants.errors import Conflict
from tenants.mail import queue_mail
from tenants.models import current_city
from webhooks.destinations.people.links import Purpose, link_to, token_for
from webhooks.models import Endpoint

ASKED = Action("endpoint.consent_asked", _("Mail address asked to confirm"))
CONFIRMED = Action("endpoint.consent_given", _("Mail address confirmed by its recipient"))
UNSUBSCRIBED = Action("endpoint.consent_withdrawn", _("Mail address unsubscribed by its recipient"))

LINK_LASTS = timedelta(days=7)
ASK_AGAIN_AFTER = timedelta(minutes=5)


def ask_new_address(endpoint: Endpoint, *, actor: Actor) -> None:
    """Call in the transaction that stores an address."""
    if not endpoint.destination_kind.asks_consent:
        return
    endpoint.consent, endpoint.consent_asked_at = Endpoint.Consent.AWAITED, timezone.now()
    endpoint.save(update_fields=["consent", "consent_asked_at"])
    ASKED.record(actor, endpoint)
    city, ends = current_city(), link_ends_at(endpoint)
    context = {"city": city, "url": link_to("confirm", endpoint), "expires_at": ends}
    with timezone.override(city.zone):
        queue_mail([endpoint.url], "webhooks/mail/confirm_address.txt", context, expires_at=ends)


@transaction.atomic
def ask_again(endpoint: Endpoint, *, actor: Actor) -> None:
    if not changes.lock(endpoint).consent or endpoint.deleted_at:
        raise Conflict(_("This address has already confirmed."))
    if endpoint.consent_asked_at and endpoint.consent_asked_at > timezone.now() - ASK_AGAIN_AFTER:
        raise Conflict(_("It was asked less than five minutes ago. Give that mail time to arrive."))
    endpoint.destination_kind.check_address(endpoint.url)
    ask_new_address(endpoint, actor=actor)


def link_ends_at(endpoint: Endpoint) -> datetime | None:
    return endpoint.consent_asked_at and endpoint.consent_asked_at + LINK_LASTS


def may_confirm(endpoint: Endpoint) -> bool:
    ends = link_ends_at(endpoint)
    return endpoint.consent == Endpoint.Consent.AWAITED and ends is not None and timezone.now() < ends


def find(purpose: Purpose, endpoint_id: UUID, token: str) -> Endpoint | None:
    """The endpoint that a link was made for, while it has the address that the link was sent to."""
    with all_cities():
        endpoint = Endpoint.existing().select_related("municipality").filter(pk=endpoint_id).first()
    return endpoint if endpoint and _is_its_token(purpose, endpoint, token) else None


@transaction.atomic
def confirm(endpoint: Endpoint, token: str) -> None:
    """The token is checked again under the lock, or it could confirm an address that has just replaced its own."""
    if _is_its_token("confirm", changes.lock(endpoint), token) and may_confirm(endpoint):
        changes.update(endpoint, {"consent": ""}, CONFIRMED, _recipient_of(endpoint))


@transaction.atomic
def unsubscribe(endpoint: Endpoint, token: str) -> None:
    if _is_its_token("unsubscribe", changes.lock(endpoint), token):
        changes.update(endpoint, {"consent": Endpoint.Consent.WITHDRAWN}, UNSUBSCRIBED, _recipient_of(endpoint))


def _recipient_of(endpoint: Endpoint) -> Actor:
    return Actor(Channel.ADMIN, endpoint.origin)


def _is_its_token(purpose: Purpose, endpoint: Endpoint, token: str) -> bool:
    is_mailbox = endpoint.destination_kind.asks_consent and not endpoint.deleted_at
    return is_mailbox and constant_time_compare(token, token_for(purpose, endpoint))
