"""Setting up a city's identity provider, requiring it and removing it. All of it happens in that city's context."""

from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants import changes
from tenants.accounts import team
from tenants.accounts.sessions import end_sessions
from tenants.audit import Action, Actor, snapshot
from tenants.errors import Conflict
from tenants.models import IdentityProvider, Membership

SET_UP = Action("identity_provider.set_up", _("Single sign-on set up"))
CHANGED = Action("identity_provider.changed", _("Single sign-on changed"))
TRIED = Action("identity_provider.tried", _("Single sign-on tried successfully"))
REQUIRED = Action("identity_provider.required", _("Single sign-on made compulsory"))
MADE_OPTIONAL = Action("identity_provider.made_optional", _("Passwords allowed again"))
REMOVED = Action("identity_provider.removed", _("Single sign-on removed"))

_CONNECTION = ("client_id", "client_secret", "scopes", "metadata")
_ADMISSION = ("groups_claim", "administrator_groups", "viewer_groups")
_AUDITED = ("issuer", "client_id", "scopes", *_ADMISSION)


@transaction.atomic
def set_up(*, actor: Actor, **values: Any) -> IdentityProvider:
    changes.lock_city()
    if IdentityProvider.objects.exists():
        raise Conflict(_("Single sign-on was set up in the meantime."))
    return changes.create(IdentityProvider(**values), SET_UP, actor, _AUDITED)


@transaction.atomic
def change(provider: IdentityProvider, *, actor: Actor, **values: Any) -> IdentityProvider:
    """The issuer stays: members are known by it, and the stored secret must go to nobody else."""
    provider = locked(provider)
    changed = {name for name, value in values.items() if getattr(provider, name) != value}
    if "issuer" in changed:
        raise Conflict(_("To move to another issuer, remove single sign-on and set it up again."))
    if "client_id" in changed and provider.is_required:
        raise Conflict({"client_id": _("Allow passwords again first. A wrong client ID would lock everyone out.")})
    if changed.intersection(_CONNECTION):
        values["tried_at"] = None
    if changed.intersection(_ADMISSION):
        _apply_new_groups(provider, {name: getattr(provider, name) for name in _ADMISSION} | values, actor)
    return changes.update(provider, values, CHANGED, actor, concealed=["client_secret"])


def _apply_new_groups(provider: IdentityProvider, new: dict[str, Any], actor: Actor) -> None:
    """People's groups are not stored. So a role that loses a group loses everyone who has it by a group.

    Otherwise those of that group, who cannot sign in any more, would stay on the team and get its mail.
    """
    others = team.administrators_who_can_sign_in().filter(is_by_group=False)
    if provider.administrator_groups and not (new["administrator_groups"] or others.exists()):
        text = _("No administrator could sign in afterwards. First invite one, or name another group.")
        raise Conflict({"administrator_groups": text})
    for member in Membership.objects.filter(is_by_group=True).select_related("user"):
        field = f"{member.role}_groups"
        if set(getattr(provider, field)).issubset(new[field]):
            end_sessions(member.user)
        else:
            team.dismiss(member, actor=actor)


@transaction.atomic
def note_success(tried: IdentityProvider, *, actor: Actor) -> None:
    """A trial says nothing about settings that were saved while it ran."""
    provider = locked(tried)
    if snapshot(provider, _CONNECTION) == snapshot(tried, _CONNECTION):
        changes.update(provider, {"tried_at": timezone.now()}, TRIED, actor)


@transaction.atomic
def require(provider: IdentityProvider, *, actor: Actor) -> None:
    provider = locked(provider)
    if obstacle := obstacle_to_requiring(provider):
        raise Conflict(obstacle)
    changes.update(provider, {"is_required": True}, REQUIRED, actor)


def obstacle_to_requiring(provider: IdentityProvider) -> str:
    if not provider.tried_at:
        return str(_("Try it first. Only settings that have worked can be required."))
    if not team.administrators().exclude(subject="").exists():
        return str(_("No administrator could sign in afterwards. Try it, and connect your own account."))
    return ""


@transaction.atomic
def allow_passwords(provider: IdentityProvider, *, actor: Actor) -> None:
    changes.update(locked(provider), {"is_required": False}, MADE_OPTIONAL, actor)


@transaction.atomic
def remove(provider: IdentityProvider, *, actor: Actor) -> None:
    """Members who have no password go with it."""
    provider = locked(provider)
    if not (actor.is_operator or team.administrators().filter(user__is_external=False).exists()):
        raise Conflict(_("No administrator could sign in afterwards. First invite one who chooses a password."))
    for member in Membership.objects.filter(user__is_external=True).select_related("user"):
        team.dismiss(member, actor=actor)
    Membership.objects.update(issuer="", subject="")
    REMOVED.record(actor, provider, before=snapshot(provider, _AUDITED))
    provider.delete()


def locked(provider: IdentityProvider) -> IdentityProvider:
    """As it is now. Changes to the provider and to the team take turns until the transaction ends."""
    changes.lock_city()
    if present := IdentityProvider.objects.filter(pk=provider.pk).first():
        return present
    raise Conflict(_("Single sign-on was removed in the meantime."))
