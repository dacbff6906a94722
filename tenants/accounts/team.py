"""Joining a city, changing role and leaving. All of it happens inside that city's context."""

from typing import Any

from axes.models import AccessAttempt
from django.contrib.auth.password_validation import validate_password
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from tenants import changes
from tenants.accounts.sessions import end_sessions_of_member
from tenants.accounts.visits import actor_names
from tenants.audit import Action, Actor, snapshot
from tenants.context import all_cities
from tenants.errors import Conflict
from tenants.models import IdentityProvider, Invitation, Membership, User

JOINED = Action("member.joined", _("Joined the team"))
CHANGED = Action("member.changed", _("Role changed"))
REMOVED = Action("member.removed", _("Removed from the team"))
INVITATION_WITHDRAWN = Action("invitation.withdrawn", _("Invitation withdrawn"))


def find_user(email: str) -> User | None:
    with all_cities():
        return User.objects.filter(email__iexact=email, is_external=False).first()


def create_user(email: str, password: str) -> User:
    email = email.lower()
    validate_password(password, User(username=email, email=email))
    with all_cities():
        if find_user(email) or User.objects.filter(username=email).exists():
            raise Conflict(_("Someone already signs in with this address."))
        return User.objects.create_user(email, email, password)


@transaction.atomic
def add_member(user: User, role: str, *, application: Any = None, actor: Actor) -> Membership:
    Membership.check_role(role, application)
    # Without validation, which would look for the person, whom the city cannot see until this row exists.
    membership, is_new = Membership.objects.get_or_create(
        user=user, defaults={"role": role, "application": application}
    )
    if is_new:
        JOINED.record(actor, membership, after=snapshot(membership, membership.role_fields))
    return membership


@transaction.atomic
def change_role(membership: Membership, role: str, *, application: Any = None, actor: Actor) -> None:
    changes.lock_city()
    present = _present(membership)
    Membership.check_role(role, application)
    if (role, application) == (present.role, present.application):
        return
    if present.is_by_group:
        raise Conflict(_("This person's role follows their groups at the identity provider. Change it there."))
    if role != Membership.Role.ADMINISTRATOR:
        _keep_an_administrator(membership)
    set_role(membership, role, application=application, actor=actor)


@transaction.atomic
def set_role(membership: Membership, role: str, *, application: Any = None, actor: Actor) -> None:
    """`change_role` without its refusals, for a change that the identity provider has already made."""
    if role != Membership.Role.ADMINISTRATOR:
        _withdraw_invitations_of(membership, actor)
    changes.update(membership, {"role": role, "application": application}, CHANGED, actor)
    end_sessions_of_member(membership)


@transaction.atomic
def remove_member(membership: Membership, *, actor: Actor) -> None:
    """Keys and endpoints belong to applications, and stay."""
    _keep_an_administrator(membership)
    dismiss(membership, actor=actor)


@transaction.atomic
def dismiss(membership: Membership, *, actor: Actor) -> None:
    """`remove_member`, even of the last administrator."""
    _withdraw_invitations_of(membership, actor)
    end_sessions_of_member(membership)
    REMOVED.record(actor, membership, before=snapshot(membership, membership.role_fields))
    delete_membership(membership)


@transaction.atomic
def delete_membership(membership: Membership) -> None:
    """An account that has no city left is deleted."""
    with all_cities():
        user = User.objects.select_for_update().get(pk=membership.user_id)
        Membership.objects.filter(pk=membership.pk).delete()
        if not (user.is_superuser or user.memberships.exists()):
            AccessAttempt.objects.filter(username=user.username).delete()
            user.delete()


@transaction.atomic
def withdraw_invitation(invitation: Invitation, *, actor: Actor) -> None:
    changes.lock_city()
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise Conflict(_("This invitation was just accepted, replaced or withdrawn. Check the team page."))
    INVITATION_WITHDRAWN.record(actor, invitation, before=snapshot(invitation, invitation.role_fields))


@transaction.atomic
def dismiss_integrators(application: Any, *, actor: Actor) -> None:
    """Its members and its open invitations."""
    changes.lock_city()
    for invitation in Invitation.objects.filter(application=application):
        withdraw_invitation(invitation, actor=actor)
    for membership in Membership.objects.filter(application=application):
        dismiss(membership, actor=actor)


def administrators() -> QuerySet[Membership]:
    return Membership.objects.filter(role=Membership.Role.ADMINISTRATOR, user__is_active=True)


def administrators_who_can_sign_in() -> QuerySet[Membership]:
    is_required = IdentityProvider.objects.filter(is_required=True).exists()
    return administrators().exclude(subject="") if is_required else administrators()


def _present(membership: Membership) -> Membership:
    if present := Membership.objects.filter(pk=membership.pk).first():
        return present
    raise Conflict(_("This person is no longer on the team."))


def _keep_an_administrator(membership: Membership) -> None:
    changes.lock_city()  # two administrators must not remove each other at the same time
    _present(membership)
    if list(administrators_who_can_sign_in()) == [membership]:
        raise Conflict(_("This is the city's last administrator. Give someone else that role first."))


def _withdraw_invitations_of(membership: Membership, actor: Actor) -> None:
    """Otherwise an invitation to their own private address would let them back in."""
    for invitation in Invitation.objects.filter(invited_by__in=actor_names(str(membership.user))):
        withdraw_invitation(invitation, actor=actor)
