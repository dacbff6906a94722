"""Whom a city's identity provider lets in. People are matched by city, issuer and subject, and never by address."""

from typing import NamedTuple

from django.db import transaction
from django.utils.crypto import get_random_string
from django.utils.translation import gettext_lazy as _

from tenants import audit, changes
from tenants.accounts import invitations, providers, team
from tenants.accounts.record import Method, Reason
from tenants.accounts.visits import actor_name, actor_names
from tenants.audit import SYSTEM, Action, Actor, Channel
from tenants.context import all_cities
from tenants.errors import Conflict
from tenants.models import IdentityProvider, Membership, User

CONNECTED = Action("member.connected", _("Connected with single sign-on"))

audit.value_labels.update(issuer=_("issuer"), subject=_("Subject (sub)"), is_by_group=_("admitted by group"))


class Identity(NamedTuple):
    """What the provider has said about a person, once its answer is verified."""

    subject: str
    name: str
    """For display only: the address, or else a user name, or else the subject."""
    email: str
    groups: list[str] | None
    """None if the provider has left them out, as Entra ID does when there are too many."""


def role_by_group(provider: IdentityProvider, identity: Identity) -> str:
    roles = {
        Membership.Role.ADMINISTRATOR: provider.administrator_groups,
        Membership.Role.VIEWER: provider.viewer_groups,
    }
    return next((role for role, groups in roles.items() if set(groups).intersection(identity.groups or ())), "")


@transaction.atomic
def admit(provider: IdentityProvider, identity: Identity) -> Membership | Reason:
    """Returns a refusal and does not raise it, since the removal of someone who has left their group must stay."""
    provider = providers.locked(provider)
    member = _member_for(provider, identity)
    if member and not member.user.is_active:
        return Reason.NOT_ADMITTED
    if member and not member.is_by_group:
        return member
    if identity.groups is None and (provider.administrator_groups or provider.viewer_groups):
        return Reason.TOO_MANY_GROUPS
    if not (role := role_by_group(provider, identity)):
        if member:
            team.dismiss(member, actor=SYSTEM)
        return Reason.NOT_ADMITTED
    if not member:
        member = team.add_member(_external_user(identity.email, identity.name), role, actor=SYSTEM)
        _connect(member, provider, identity, SYSTEM, is_by_group=True)
    elif member.role != role:
        team.set_role(member, role, actor=SYSTEM)
    return _reloaded(member)


@transaction.atomic
def accept_invitation(provider: IdentityProvider, identity: Identity, invitation_id: str) -> Membership:
    """The link proves the address, so the provider's own word on that plays no part."""
    provider = providers.locked(provider)
    invitation = invitations.use_up(invitation_id)
    known = _member_for(provider, identity)
    if known and known.is_by_group and invitation.invited_by in actor_names(str(known.user)):
        raise Conflict(_("Your access follows your groups. Another administrator has to invite you to change that."))
    actor = Actor(Channel.ADMIN, actor_name(invitation.email, Method.PROVIDER))
    invited = Membership.objects.filter(user__email__iexact=invitation.email, is_by_group=False)
    member = invited.filter(subject=identity.subject).first() or invited.order_by("user__is_external").first()
    if not member:
        user = _external_user(invitation.email, invitation.email)
        member = team.add_member(user, invitation.role, application=invitation.application, actor=actor)
    _connect(member, provider, identity, actor)
    team.change_role(member, invitation.role, application=invitation.application, actor=actor)
    return _reloaded(member)


@transaction.atomic
def connect(provider: IdentityProvider, identity: Identity, member: Membership, *, actor: Actor) -> None:
    """For a member who is signed in, and has just signed in at the provider too."""
    _connect(member, providers.locked(provider), identity, actor)


def _connect(
    member: Membership, provider: IdentityProvider, identity: Identity, actor: Actor, *, is_by_group: bool = False
) -> None:
    if (other := _member_for(provider, identity)) and other != member:
        if not other.is_by_group:
            raise Conflict(_("This account at the provider is already connected with another member of the team."))
        team.dismiss(other, actor=actor)  # the same person, who came in by their group before
    values = {"issuer": provider.issuer, "subject": identity.subject, "is_by_group": is_by_group}
    changes.update(member, values, CONNECTED, actor)


def _member_for(provider: IdentityProvider, identity: Identity) -> Membership | None:
    return Membership.objects.select_related("user").filter(issuer=provider.issuer, subject=identity.subject).first()


def _reloaded(member: Membership) -> Membership:
    return Membership.objects.select_related("user", "municipality").get(pk=member.pk)


def _external_user(email: str, name: str) -> User:
    """The user name is shown where there is no address. Its space keeps it apart from every account's."""
    user = User(username=f"{name[:130]} #{get_random_string(8)}", email=email, is_external=True)
    user.set_unusable_password()
    with all_cities():
        user.save()
    return user
