"""The team page: members, their roles and open invitations."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tenants.accounts import invitations, team
from tenants.admin.access import AdminRequest, controls_sign_in, own_membership, stay_signed_in
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Attention, Panel, Step
from tenants.admin.display import badge, relative_time, with_help
from tenants.admin.integrators import for_integrators
from tenants.admin.mail import state_of
from tenants.admin.pages import ChangePage
from tenants.admin.sites import city_site
from tenants.models import Invitation, Membership, Municipality

H = TypeVar("H", Membership, Invitation)

_ROLES = {
    Membership.Role.ADMINISTRATOR: _("Changes everything, manages the team and sees personal data."),
    Membership.Role.VIEWER: _("Looks at everything except the team and personal data. Changes nothing."),
    Membership.Role.INTEGRATOR: _(
        "For a vendor's people. Manages one application's endpoints and deliveries, and can revoke its keys. "
        "Sees nothing else."
    ),
}


class RoleForm(forms.Form):
    role = forms.ChoiceField(
        label=_("Role"),
        widget=forms.RadioSelect,
        initial=Membership.Role.VIEWER,
        choices=lambda: [(role.value, with_help(role.label, text)) for role, text in _ROLES.items()],
    )
    application: Any = forms.ModelChoiceField(
        None,
        label=_("Application"),
        required=False,
        empty_label=_("None"),
        help_text=_("Only for an integrator. They can have all events sent to them that its keys may read."),
    )

    def __init__(self, city: Municipality, **options: Any) -> None:
        super().__init__(**options)
        field: Any = self.fields["application"]
        field.queryset = Membership.possible_applications().filter(municipality=city)


class InviteForm(RoleForm):
    email = forms.EmailField(label=_("E-mail address"), max_length=150)
    field_order = ["email"]


def city_concerned(request: AdminRequest, subject: Any) -> dict[str, Any]:
    """The city site names its city in the header. The operator site shows the teams of all cities."""
    if request.city:
        return {}
    return {"city": subject if isinstance(subject, Municipality) else subject.municipality}


class TeamPage(ChangePage):
    notices = [Panel("tenants/city_concerned.html", city_concerned)]

    @classmethod
    def permits(cls, request: HttpRequest) -> bool:
        return controls_sign_in(request)

    def shown_facts(self) -> Mapping[StrOrPromise, object]:
        if isinstance(self.object, Membership):
            return {_("role"): self.object.role, _("application"): self.object.application_id}
        return {}

    @property
    def city(self) -> Municipality:
        return self.request.city or city_concerned(self.request, self.object)["city"]

    def get_form_kwargs(self) -> dict[str, Any]:
        arguments = super().get_form_kwargs()
        return {**arguments, "city": self.city} if issubclass(self.form_class, RoleForm) else arguments


class Invite(TeamPage):
    name = "invite"
    title = _("Invite a person")
    intro = _(
        "They get a link by e-mail, which is valid for seven days and replaces any earlier invitation to this city. "
        "Someone who has no account yet chooses their own password."
    )
    submit = _("Send invitation")
    success = _("The invitation is saved.")
    tone = "primary"
    per_object = False
    form_class: type[forms.BaseForm] = InviteForm

    def refusal(self) -> StrOrPromise:
        return super().refusal() if self.city.is_active else invitations.CITY_INACTIVE % {"city": self.city}

    def perform(self, form: Any) -> Invitation:
        return self.send(**form.cleaned_data)

    def send(self, email: str, role: str, application: Any) -> Invitation:
        invitation = invitations.invite(email, role, application=application, actor=self.request.actor)
        if not settings.STADTTOR_SENDS_MAIL:
            text = _("The e-mail is waiting, because no mail server is set up. The operator can pass on the link.")
            messages.warning(self.request, text)
        return invitation


class InviteAgain(Invite):
    name = "renew"
    title = _("Invite again")
    intro = _("This sends a new link. The old one stops working.")
    per_object = True
    form_class = forms.Form

    def perform(self, form: Any) -> Invitation:
        return self.send(self.object.email, self.object.role, self.object.application)


class Withdraw(TeamPage):
    name = "withdraw"
    title = _("Withdraw invitation")
    intro = _("The link stops working at once. If its e-mail is still waiting, it is not sent.")
    success = _("The invitation is withdrawn.")
    tone = "danger"

    def perform(self, form: Any) -> HttpResponse:
        team.withdraw_invitation(self.object, actor=self.request.actor)
        return self.back_to_list()


class ChangeRole(TeamPage):
    name = "role"
    title = _("Change role")
    intro = _(
        "The person has to sign in again. If an administrator gets another role, the invitations that they sent "
        "are withdrawn."
    )
    submit = _("Save")
    form_class = RoleForm

    @classmethod
    def is_available(cls, request: AdminRequest, obj: Membership) -> bool:
        return not obj.is_by_group

    def get_initial(self) -> dict[str, Any]:
        return {"role": self.object.role, "application": self.object.application_id}

    def perform(self, form: RoleForm) -> HttpResponse:
        is_own = _is_own(self.request, self.object)
        team.change_role(self.object, actor=self.request.actor, **form.cleaned_data)
        if is_own:
            stay_signed_in(self.request)
        return _after_team_change(self, self.success, is_own)


class Remove(TeamPage):
    name = "remove"
    title = _("Remove from the team")
    intro = _(
        "Their membership ends at once, and invitations that they sent are withdrawn. Keys and webhooks keep working. "
        "If this person knows a key's secret, rotate that key. An account that has no city left is deleted, "
        "unless it is an operator's."
    )
    tone = "danger"

    def perform(self, form: Any) -> HttpResponse:
        is_own = _is_own(self.request, self.object)
        team.remove_member(self.object, actor=self.request.actor)
        if self.object.is_by_group:
            text = _("They can sign in again for as long as they are in an admitted group at the identity provider.")
            messages.warning(self.request, text)
        return _after_team_change(self, _("The person is removed."), is_own)


def _is_own(request: AdminRequest, membership: Membership) -> bool:
    return membership.user_id == request.user.pk or membership == own_membership(request)


def _after_team_change(page: ChangePage, message: StrOrPromise, is_own: bool) -> HttpResponse:
    """Someone who stepped down can no longer open the team page."""
    messages.success(page.request, str(message))
    return redirect("admin:index" if is_own else page.admin.list_url())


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
