"""A mail address gets events only between confirming and unsubscribing. Nothing is kept for it outside that time."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext_lazy as _

from tenants import allowances, changes, journal
from tenants.audit import Action, Actor, Channel
from tenants.context import all_cities
from tenants.errors import Conflict
from tenants.mail import queue_mail
from tenants.models import AuditEntry, QueuedMail, current_city
from webhooks.destinations.people.links import Purpose, link_to, token_for
from webhooks.models import Endpoint

ASKED = Action("endpoint.consent_asked", _("Mail address asked to confirm"))
CONFIRMED = Action("endpoint.consent_given", _("Mail address confirmed by its recipient"))
UNSUBSCRIBED = Action("endpoint.consent_withdrawn", _("Mail address unsubscribed by its recipient"))

LINK_LASTS = timedelta(days=7)
ASK_AGAIN_AFTER = timedelta(minutes=5)
ASKED_PER_MAILBOX_AND_DAY = 3
ASKED_PER_CITY_AND_DAY = 50


def ask_new_address(endpoint: Endpoint, *, actor: Actor) -> None:
    """Call in the transaction that stores an address."""
    if not endpoint.destination_kind.asks_consent:
        return
    _check_allowance(endpoint.url)
    waiting_request(endpoint).delete()
    endpoint.consent, endpoint.consent_asked_at = Endpoint.Consent.AWAITED, timezone.now()
    endpoint.save(update_fields=["consent", "consent_asked_at"])
    ASKED.record(actor, endpoint)
    city, ends = current_city(), link_ends_at(endpoint)
    context = {"city": city, "url": link_to("confirm", endpoint), "expires_at": ends}
    with timezone.override(city.zone):
        queue_mail([endpoint.url], "webhooks/mail/confirm_address.txt", context, expires_at=ends)


def _check_allowance(address: str) -> None:
    """These mails go to people who have agreed to nothing, and in the operator's name."""
    if not allowances.take(f"ask {allowances.mailbox_of(address)}", per_day=ASKED_PER_MAILBOX_AND_DAY):
        text = _("This address has been asked to confirm %(n)d times today. Try again tomorrow.")
        raise Conflict(text % {"n": ASKED_PER_MAILBOX_AND_DAY})
    if not allowances.take("ask", per_day=ASKED_PER_CITY_AND_DAY):
        text = _("Your city has asked for %(n)d confirmations today. Try again tomorrow.")
        raise Conflict(text % {"n": ASKED_PER_CITY_AND_DAY})


def waiting_request(endpoint: Endpoint) -> QuerySet[QueuedMail]:
    """The mail with the latest link, if no server has taken it. It is known by the microsecond at which it ends."""
    ends = link_ends_at(endpoint)
    return QueuedMail.objects.filter(expires_at=ends) if ends else QueuedMail.objects.none()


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
    if _is_its_token("unsubscribe", changes.lock(endpoint), token) and endpoint.consent != Endpoint.Consent.WITHDRAWN:
        journal.note(UNSUBSCRIBED, requests_made().filter(object_id=str(endpoint.pk)))
        _withdraw(endpoint, _recipient_of(endpoint))


def requests_made() -> QuerySet[AuditEntry]:
    """The journal names these and not the endpoint: a no is for good only to the requests that came before it."""
    return AuditEntry.objects.filter(action=ASKED.name)


@transaction.atomic
def unsubscribe_again(request: AuditEntry, *, actor: Actor) -> None:
    """After a restore, for a request that the journal lists."""
    subscribed = Endpoint.existing().exclude(consent=Endpoint.Consent.WITHDRAWN).select_for_update(no_key=True)
    endpoint = subscribed.filter(pk=request.object_id).first()
    if not endpoint or requests_made().filter(object_id=request.object_id, id__gt=request.id).exists():
        raise Conflict("It is unsubscribed, or was asked again since.")
    _withdraw(endpoint, actor)


def _withdraw(endpoint: Endpoint, actor: Actor) -> None:
    changes.update(endpoint, {"consent": Endpoint.Consent.WITHDRAWN}, UNSUBSCRIBED, actor)


def _recipient_of(endpoint: Endpoint) -> Actor:
    return Actor(Channel.ADMIN, endpoint.origin)


def _is_its_token(purpose: Purpose, endpoint: Endpoint, token: str) -> bool:
    is_mailbox = endpoint.destination_kind.asks_consent and not endpoint.deleted_at
    return is_mailbox and constant_time_compare(token, token_for(purpose, endpoint))
