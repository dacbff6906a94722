"""Issuing and revoking operator keys."""

from collections.abc import Iterable
from datetime import datetime

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys.keys import check_expiry
from apikeys.operator.models import OperatorKey
from tenants import journal
from tenants.audit import Action, Actor, snapshot

ISSUED = Action("operator_key.issued", _("Operator key issued"), in_cities=False)
REVOKED = Action("operator_key.revoked", _("Operator key revoked"), in_cities=False)


@transaction.atomic
def issue_operator_key(
    name: str, scopes: Iterable[str] = OperatorKey.Scope.values, *, actor: Actor, expires_at: datetime | None = None
) -> tuple[OperatorKey, str]:
    """Also gives the whole key, which is stored nowhere."""
    granted = sorted(set(scopes))
    if not granted or not set(granted) <= set(OperatorKey.Scope.values):
        raise ValidationError({"scopes": f"Choose from: {', '.join(OperatorKey.Scope.values)}."})
    check_expiry(expires_at)
    key = OperatorKey(
        name=name, prefix=settings.STADTTOR_KEY_PREFIX, scopes=granted, expires_at=expires_at, created_by=actor.name
    )
    token = key.make_token()
    key.full_clean()
    key.save(force_insert=True)
    ISSUED.record_without_city(actor, key, after=snapshot(key, ["name", "scopes", "expires_at"]))
    return key, token


@transaction.atomic
def revoke_operator_key(key: OperatorKey, *, actor: Actor, reason: str = "") -> OperatorKey:
    """Revoking again changes nothing: the first time, actor and reason stay."""
    key.refresh_from_db(from_queryset=OperatorKey.objects.select_for_update())
    if not key.revoked_at:
        key.revoked_at, key.revoked_by, key.revocation_reason = timezone.now(), actor.name, reason
        key.full_clean()
        key.save(update_fields=["revoked_at", "revoked_by", "revocation_reason"])
        REVOKED.record_without_city(actor, key, after=snapshot(key, ["revocation_reason"]))
        journal.note(REVOKED, [key])
    return key
