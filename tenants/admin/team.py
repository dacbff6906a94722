"""The team page: members, their roles and open invitations."""

from collections.abc import Iterator
from typing import Any, TypeVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tenants.accounts import invitations
from tenants.admin.access import AdminRequest, controls_sign_in
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Attention, Panel, Step
from tenants.admin.display import badge, relative_time, with_help
from tenants.admin.integrators import for_integrators
from tenants.admin.mail import state_of
from tenants.admin.sites import city_site
from tenants.admin.team_pages import ChangeRole, Invite, InviteAgain, Remove, Withdraw
from tenants.models import Invitation, Membership

H = TypeVar("H", Membership, Invitation)


class RoleHolders(CityModelAdmin[H]):
    administrators_only = True

    @admin.display(description=_("role"), ordering="role")
    def role_label(self, holder: H) -> str:
        return holder.role_label


class Members(RoleHolders[Membership]):
    ordering = ["user__email"]
    sortable_by = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Membership]:
        rows = super().get_queryset(request).select_related("municipality", "application", "user__authenticator")
        return rows.defer("user__authenticator__secret")

    @admin.display(description=_("person"))
    def person(self, membership: Membership) -> str:
        if membership.is_by_group:
            return with_help(membership, _("Single sign-on, admitted by group"))
        return with_help(membership, _("Single sign-on")) if membership.subject else str(membership)

    @admin.display(description=_("two-step sign-in"))
    def two_factor(self, membership: Membership) -> str:
        if membership.user.is_external:
            return badge(_("Up to the provider"))
        return badge(_("Set up"), "good") if membership.user.has_two_factor else badge(_("Not set up"))

    @admin.display(description=_("joined"))
    def since(self, membership: Membership) -> StrOrPromise:
        return relative_time(membership.created_at)


@admin.register(Membership, site=city_site)
class TeamAdmin(Members):
    intro = _("Who can sign in for this city.")
    menu_order = 90
    list_display = ["person", "role_label", "two_factor", "since"]
    pages = [Invite, ChangeRole, Remove]
    change_list_template = "tenants/team.html"

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return super().changelist_view(request, {"invitations": Invitation.objects.select_related("application")})


def link_for_operators(request: AdminRequest, invitation: Invitation) -> dict[str, Any]:
    return {"url": invitations.link(invitation)} if request.user.is_superuser and not invitation.has_expired else {}


class Invitations(RoleHolders[Invitation]):
    list_display = ["email", "role_label", "invited_by", "expiry"]
    list_select_related = ["municipality", "application"]
    fields = ["email", "role_label", "invited_by", "expiry", "mail"]
    pages = [InviteAgain, Withdraw]
    panels = [Panel("tenants/invitation_link.html", link_for_operators)]

    @admin.display(description=_("link expires"))
    def expiry(self, invitation: Invitation) -> StrOrPromise:
        return badge(_("Expired"), "warning") if invitation.has_expired else relative_time(invitation.expires_at)

    @admin.display(description=_("unsent e-mail"))
    def mail(self, invitation: Invitation) -> str:
        mail = invitation.mails.defer("body").first()
        return state_of(mail) if mail else ""


@admin.register(Invitation, site=city_site)
class TeamInvitationAdmin(Invitations):
    """They are listed on the team page."""

    list_title = _("Team")
    in_menu = False

    def list_url(self) -> str:
        return reverse("admin:tenants_membership_changelist")

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return redirect(self.list_url())


def first_steps(request: AdminRequest) -> Iterator[Step]:
    if not request.visit:
        yield Step(
            _("Protect your account"),
            _("Set up two-step sign-in with an app on your phone."),
            reverse("admin:two_factor_setup"),
            done=request.user.has_two_factor,
            order=90,
            optional=True,
        )
    if not controls_sign_in(request):
        return
    yield Step(
        _("Invite a colleague"),
        _("So that someone can act while you are away."),
        reverse("admin:tenants_membership_invite"),
        done=Membership.objects.filter(application=None).count() > 1
        or Invitation.objects.filter(application=None).exists(),
        order=91,
        optional=True,
    )


@for_integrators
def few_recovery_codes(request: AdminRequest) -> Iterator[Attention]:
    if request.user.has_two_factor and len(request.user.authenticator.recovery_digests) <= 2:
        yield Attention(_("Your recovery codes are running out."), reverse("admin:two_factor"), _("Make new codes"))


city_site.dashboard.first_steps.append(first_steps)
city_site.dashboard.attention.append(few_recovery_codes)
