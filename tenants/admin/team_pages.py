"""The pages that change a team: inviting, withdrawing, changing a role and removing."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tenants.accounts import invitations, team
from tenants.admin.access import AdminRequest, controls_sign_in, own_membership, stay_signed_in
from tenants.admin.dashboard import Panel
from tenants.admin.display import with_help
from tenants.admin.pages import ChangePage
from tenants.models import Invitation, Membership, Municipality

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
