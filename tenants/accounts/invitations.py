"""Invitations. Only the invited person's own acceptance makes a member, so nobody sets another's password."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.core.signing import BadSignature, Signer
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants import allowances, changes
from tenants.accounts import team
from tenants.audit import Action, Actor, Channel
from tenants.context import all_cities, city_context
from tenants.errors import Conflict
from tenants.mail import absolute_url, queue_mail
from tenants.models import IdentityProvider, Invitation, Membership, User

INVITED = Action("invitation.sent", _("Person invited"))

CITY_INACTIVE = _("%(city)s is not active, so nobody can join it. Activate the city first.")

VALID_FOR = timedelta(days=7)
KEPT_AFTER_EXPIRY = timedelta(days=30)
PER_MAILBOX_AND_DAY = 5
PER_CITY_AND_DAY = 100

_signer = Signer(salt="tenants.invitation", sep=".")


@transaction.atomic
def invite(email: str, role: str, *, application: Any = None, actor: Actor) -> Invitation:
    """Replaces an earlier invitation and its link. Does the same whether or not the address has an account."""
    city, email = changes.lock_city(), email.lower()
    if not city.is_active:
        raise Conflict(CITY_INACTIVE % {"city": city})
    # Where passwords do not work, an invitation is how a member gets connected to the identity provider.
    has_password = Membership.objects.filter(user__email__iexact=email, user__is_external=False).exists()
    if has_password and not _requires_provider():
        raise ValidationError({"email": _("This person is already on the team.")})
    if not actor.is_operator:
        _take_allowance(email)
    Invitation.objects.filter(email=email).delete()
    invitation = Invitation(
        email=email, role=role, application=application, invited_by=actor.name, expires_at=timezone.now() + VALID_FOR
    )
    changes.create(invitation, INVITED, actor, [*invitation.role_fields, "expires_at"])
    context = {"city": city, "url": link(invitation), "expires_at": invitation.expires_at}
    with timezone.override(city.zone):
        queue_mail(
            [email], "tenants/mail/invitation.txt", context, expires_at=invitation.expires_at, invitation=invitation
        )
    return invitation


def _take_allowance(email: str) -> None:
    """These mails go to people who have agreed to nothing, and in the operator's name."""
    if not allowances.take(f"invite {allowances.mailbox_of(email)}", per_day=PER_MAILBOX_AND_DAY):
        text = _("This address has been invited %(n)d times today. Try again tomorrow, or ask your operator.")
        raise Conflict(text % {"n": PER_MAILBOX_AND_DAY})
    if not allowances.take("invite", per_day=PER_CITY_AND_DAY):
        text = _("Your city has sent %(n)d invitations today. Try again tomorrow, or ask your operator.")
        raise Conflict(text % {"n": PER_CITY_AND_DAY})


def link(invitation: Invitation) -> str:
    """For the invited person and operators. Whoever has it can claim an address that has no account yet."""
    return absolute_url(reverse("account:invitation", args=[_signer.sign(invitation.id.hex)]))


def find(token: str) -> Invitation | None:
    try:
        invitation_id = UUID(_signer.unsign(token))
    except BadSignature:
        return None
    with all_cities():
        usable = Invitation.objects.filter(expires_at__gt=timezone.now())
        return usable.select_related("municipality", "application").filter(pk=invitation_id).first()


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    if user.email.lower() != invitation.email:
        raise Conflict(_("This invitation is for another e-mail address."))
    with city_context(invitation.municipality_id):
        use_up(invitation.pk)
        if _requires_provider():
            raise Conflict(_("This city now requires single sign-on. Open the invitation's link again."))
        team.add_member(
            user, invitation.role, application=invitation.application, actor=Actor(Channel.ADMIN, str(user))
        )


def use_up(invitation_id: UUID | str) -> Invitation:
    """Call in the city's context, and in the transaction that makes the member."""
    is_active = changes.lock_city().is_active
    invitation = Invitation.objects.filter(pk=invitation_id, expires_at__gt=timezone.now()).first()
    if not (is_active and invitation):
        raise Conflict(_("This invitation is no longer valid."))
    invitation.delete()
    return invitation


def _requires_provider() -> bool:
    return IdentityProvider.objects.filter(is_required=True).exists()


@transaction.atomic
def accept_as_new_user(invitation: Invitation, password: str) -> User:
    with city_context(invitation.municipality_id):
        changes.lock_city()  # a double click finds the account, not a constraint
    user = team.create_user(invitation.email, password)
    accept(invitation, user)
    return user


def forget_expired() -> None:
    with all_cities():
        Invitation.objects.filter(expires_at__lt=timezone.now() - KEPT_AFTER_EXPIRY).delete()
