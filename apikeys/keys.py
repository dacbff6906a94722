"""Issuing, changing, rotating and revoking keys."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys.auth import tokens
from apikeys.models import ApiKey, Application, KeyUsage
from apikeys.scopes import any_personal, complete, publishing
from tenants import changes, journal
from tenants.audit import Action, Actor
from tenants.errors import Conflict

ISSUED = Action("key.issued", _("Key issued"))
CHANGED = Action("key.changed", _("Key changed"))
APPROVED = Action("key.approved", _("Key approved by the operator"))
REVOKED = Action("key.revoked", _("Key revoked"))


class IssuedKey(NamedTuple):
    key: ApiKey
    token: str
    """The whole key. It is stored nowhere."""


@transaction.atomic
def issue_key(
    application: Application,
    scopes: Iterable[str],
    *,
    actor: Actor,
    livemode: bool = True,
    expires_at: datetime | None = None,
    predecessor: ApiKey | None = None,
) -> IssuedKey:
    held = predecessor.scopes if predecessor else []
    granted = complete(scopes, held=held)
    _check_agreement(application, set(granted).difference(held))
    _check_expiry(expires_at)
    key = ApiKey(
        application=application,
        livemode=livemode,
        prefix=settings.STADTTOR_KEY_PREFIX,
        scopes=granted,
        expires_at=expires_at,
        predecessor=predecessor,
        created_by=actor.name,
    )
    key.approved_scopes = sorted(key.publishing_scopes)
    _check_publishing(key.publishing_scopes, actor)
    token = tokens.new_token(str(key))
    key.digest = tokens.digest(token)
    changes.create(key, ISSUED, actor, ["application", "livemode", "scopes", "expires_at", "predecessor"])
    KeyUsage.objects.create(key=key)
    return IssuedKey(key, token)


@transaction.atomic
def update_key(key: ApiKey, scopes: Iterable[str], *, expires_at: datetime | None, actor: Actor) -> ApiKey:
    if changes.lock(key).status != ApiKey.Status.ACTIVE:
        raise Conflict(_("A revoked or expired key cannot be changed. Issue a new one."))
    granted = complete(scopes, held=key.scopes)
    added = set(granted).difference(key.scopes)
    reserved = publishing.intersection(granted) if key.livemode else set()
    _check_agreement(key.application, added)
    _check_expiry(expires_at)
    if added:
        _check_publishing(reserved, actor)
    if key.expires_at and (expires_at is None or expires_at > key.expires_at):
        _check_publishing(reserved, actor, "expires_at")
    approved = sorted(set(key.approved_scopes).intersection(granted) | (added & reserved))
    values = {"scopes": granted, "approved_scopes": approved, "expires_at": expires_at}
    return changes.update(key, values, CHANGED, actor)


@transaction.atomic
def approve_key(key: ApiKey, *, actor: Actor) -> ApiKey:
    """The operator answers for the publishing scopes that a city granted."""
    _check_publishing(changes.lock(key).publishing_scopes, actor)
    approved = sorted(key.publishing_scopes.union(key.approved_scopes))
    return changes.update(key, {"approved_scopes": approved}, APPROVED, actor)


@transaction.atomic
def rotate_key(key: ApiKey, *, actor: Actor, expires_at: datetime | None = None) -> IssuedKey:
    """Issue a successor with the same scopes, those without effect too. The old key stays as it is."""
    if changes.lock(key).revoked_at:
        raise Conflict(_("A revoked key has no successor. Issue a new one."))
    if key.successor:
        raise Conflict(_("This key already has a successor."))
    return issue_key(
        key.application,
        key.scopes,
        actor=actor,
        livemode=key.livemode,
        expires_at=expires_at,
        predecessor=key,
    )


@transaction.atomic
def revoke_key(key: ApiKey, *, actor: Actor, reason: str = "") -> ApiKey:
    """Revoking again changes nothing: the first time, actor and reason stay."""
    if changes.lock(key).revoked_at:
        return key
    values = {"revoked_at": timezone.now(), "revoked_by": actor.name, "revocation_reason": reason}
    journal.note(REVOKED, [key])
    return changes.update(key, values, REVOKED, actor)


def _check_publishing(reserved: set[str], actor: Actor, field: str = "scopes") -> None:
    if reserved and not actor.is_operator:
        message = _(
            "With %(scopes)s, a live key publishes events in the operator's name. "
            "Only the operator can issue such a key, add to its scopes or extend it."
        )
        raise ValidationError({field: message % {"scopes": ", ".join(sorted(reserved))}})


def _check_agreement(application: Application, added: Iterable[str]) -> None:
    if any_personal(added) and not application.has_agreement:
        message = _("Personal data needs a valid data processing agreement on the application.")
        raise ValidationError({"scopes": message})


def _check_expiry(expires_at: datetime | None) -> None:
    if expires_at and expires_at <= timezone.now():
        raise ValidationError({"expires_at": _("The end date must lie in the future.")})
