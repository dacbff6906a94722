"""Issuing, changing, rotating and revoking keys."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys.approvals import present_mark
from apikeys.auth import networks, tokens
from apikeys.models import ApiKey, Application, KeyUsage
from apikeys.scopes import Scope, any_personal, complete, reserved_to_operator
from tenants import changes, journal
from tenants.audit import Action, Actor
from tenants.errors import Conflict

ISSUED = Action("key.issued", _("Key issued"))
CHANGED = Action("key.changed", _("Key changed"))
APPROVED = Action("key.approved", _("Key approved by the operator"))
REVOKED = Action("key.revoked", _("Key revoked"))

AUDITED = ["application", "livemode", "scopes", "allowed_networks", "expires_at", "predecessor"]

WRITE_KEYS = Scope(
    "write:keys",
    _("Manage keys"),
    _("Revoke and rotate the application's own keys. A successor gets no more rights, and you get a mail."),
)


class IssuedKey(NamedTuple):
    key: ApiKey
    token: str
    """The whole key. It is stored nowhere."""


def find_key(text: str) -> ApiKey | None:
    """By its whole text, in any format, or else by the public id that the text is or holds."""
    return (
        ApiKey.objects.filter(digest=tokens.digest(text)).first()
        or ApiKey.objects.filter(pk=tokens.key_id_in(text) or text).first()
    )


@transaction.atomic
def issue_key(
    application: Application,
    scopes: Iterable[str],
    *,
    actor: Actor,
    livemode: bool = True,
    expires_at: datetime | None = None,
    allowed_networks: Iterable[str] = (),
    predecessor: ApiKey | None = None,
    rotated_with: ApiKey | None = None,
) -> IssuedKey:
    check_expiry(expires_at)
    key = ApiKey(
        application=application,
        livemode=livemode,
        prefix=settings.STADTTOR_KEY_PREFIX,
        expires_at=expires_at,
        predecessor=predecessor,
        rotated_with=rotated_with,
    )
    grant(key, scopes, allowed_networks, actor=actor)
    token = key.make_token()
    changes.create(key, ISSUED, actor, AUDITED)
    KeyUsage.objects.create(key=key)
    return IssuedKey(key, token)


def grant(key: ApiKey, scopes: Iterable[str], allowed_networks: Iterable[str], *, actor: Actor) -> None:
    """Give a key that is not stored yet its rights, if the actor may."""
    held = key.predecessor.scopes if key.predecessor else []
    key.scopes = complete(scopes, held=held)
    key.allowed_networks = networks.clean(allowed_networks)
    key.approved_scopes = key.predecessor.approved_scopes if key.predecessor else []  # their product may be off
    key.approved_scopes = sorted(key.publishing_scopes)
    key.cleared_for = present_mark()
    key.created_by = actor.name
    if key.status == ApiKey.Status.ACTIVE:  # an import also brings keys that have ended
        _check_agreement(key.application, set(key.scopes).difference(held))
    _check_publishing(key.publishing_scopes, actor)


@transaction.atomic
def update_key(
    key: ApiKey,
    scopes: Iterable[str],
    *,
    expires_at: datetime | None,
    allowed_networks: Iterable[str] | None = None,
    actor: Actor,
) -> ApiKey:
    """Without `allowed_networks`, they stay."""
    if changes.lock(key).status != ApiKey.Status.ACTIVE:
        raise Conflict(_("A revoked or expired key cannot be changed. Issue a new one."))
    granted = complete(scopes, held=key.scopes)
    added = set(granted).difference(key.scopes)
    reserved = reserved_to_operator(granted, key.approved_scopes) if key.livemode else set()
    _check_agreement(key.application, added)
    check_expiry(expires_at)
    if added:
        _check_publishing(reserved, actor)
    if key.expires_at and (expires_at is None or expires_at > key.expires_at):
        _check_publishing(reserved, actor, "expires_at")
    allowed = key.allowed_networks if allowed_networks is None else networks.clean(allowed_networks)
    if not networks.cover(key.allowed_networks, allowed):
        _check_publishing(reserved, actor, "allowed_networks")
    approved = sorted(set(key.approved_scopes).intersection(granted) | (added & reserved))
    values = {"scopes": granted, "approved_scopes": approved, "expires_at": expires_at, "allowed_networks": allowed}
    if added:  # under other catalogues than this process has, they may publish
        ApiKey.objects.filter(pk=key.pk).update(cleared_for="")
    return changes.update(key, values, CHANGED, actor)


@transaction.atomic
def approve_key(key: ApiKey, *, actor: Actor) -> ApiKey:
    """The operator answers for the publishing scopes that a city granted."""
    _check_publishing(changes.lock(key).publishing_scopes, actor)
    approved = sorted(key.publishing_scopes.union(key.approved_scopes))
    return changes.update(key, {"approved_scopes": approved}, APPROVED, actor)


@transaction.atomic
def rotate_key(
    key: ApiKey,
    *,
    actor: Actor,
    expires_at: datetime | None = None,
    allowed_networks: Iterable[str] | None = None,
    rotated_with: ApiKey | None = None,
) -> IssuedKey:
    """Issue a successor with the same scopes, those without effect too, and by default the same networks.

    The old key stays as it is.
    """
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
        allowed_networks=key.allowed_networks if allowed_networks is None else allowed_networks,
        predecessor=key,
        rotated_with=rotated_with,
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


def check_expiry(expires_at: datetime | None) -> None:
    if expires_at and expires_at <= timezone.now():
        raise ValidationError({"expires_at": _("The end date must lie in the future.")})


def scopes_of_keys(application_id: UUID | None, *modes: bool) -> set[str]:
    """Those that some valid key of the application was granted in one of these modes."""
    keys = ApiKey.objects.filter(ApiKey.valid(), application=application_id, livemode__in=modes)
    return {scope for granted in keys.values_list("scopes", flat=True) for scope in granted}
