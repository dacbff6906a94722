"""Joining a city, changing role and leaving. All of it happens inside that city's context."""

from axes.models import AccessAttempt
from django.contrib.auth.password_validation import validate_password
from django.db import transaction
from django.utils.translation import gettext_lazy as _

from tenants import changes
from tenants.audit import Action, Actor, snapshot
from tenants.context import all_cities
from tenants.errors import Conflict
from tenants.models import Invitation, Membership, User

JOINED = Action("member.joined", _("Joined the team"))
CHANGED = Action("member.changed", _("Role changed"))
REMOVED = Action("member.removed", _("Removed from the team"))
INVITATION_WITHDRAWN = Action("invitation.withdrawn", _("Invitation withdrawn"))


def find_user(email: str) -> User | None:
    with all_cities():
        return User.objects.filter(email__iexact=email).first()


def create_user(email: str, password: str) -> User:
    email = email.lower()
    validate_password(password, User(username=email, email=email))
    with all_cities():
        if find_user(email) or User.objects.filter(username=email).exists():
            raise Conflict(_("Someone already signs in with this address."))
        return User.objects.create_user(email, email, password)


@transaction.atomic
def add_member(user: User, role: str, *, actor: Actor) -> Membership:
    # Without validation, which would look for the person, whom the city cannot see until this row exists.
    membership, is_new = Membership.objects.get_or_create(user=user, defaults={"role": role})
    if is_new:
        JOINED.record(actor, membership, after={"role": role})
    return membership


@transaction.atomic
def change_role(membership: Membership, role: str, *, actor: Actor) -> None:
    changes.lock_city()
    if role not in (Membership.Role.ADMINISTRATOR, _present(membership).role):
        _step_down(membership, actor)
    changes.update(membership, {"role": role}, CHANGED, actor)


@transaction.atomic
def remove_member(membership: Membership, *, actor: Actor) -> None:
    """Keys and endpoints belong to applications, and stay."""
    _step_down(membership, actor)
    REMOVED.record(actor, membership, before=snapshot(membership, ["role"]))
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
    INVITATION_WITHDRAWN.record(actor, invitation, before=snapshot(invitation, ["role"]))


def _present(membership: Membership) -> Membership:
    if present := Membership.objects.filter(pk=membership.pk).first():
        return present
    raise Conflict(_("This person is no longer on the team."))


def _step_down(membership: Membership, actor: Actor) -> None:
    changes.lock_city()  # two administrators must not remove each other at the same time
    _present(membership)
    administrators = Membership.objects.filter(role=Membership.Role.ADMINISTRATOR, user__is_active=True)
    if list(administrators) == [membership]:
        raise Conflict(_("This is the city's last administrator. Give someone else that role first."))
    # Otherwise an invitation to their own private address would let them back in.
    for invitation in Invitation.objects.filter(invited_by=str(membership.user)):
        withdraw_invitation(invitation, actor=actor)
