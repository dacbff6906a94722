"""The pages on which a city sets up its identity provider, and the operator's way to let it back in."""

from collections.abc import Mapping
from typing import Any, cast

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from project.sso import attempts
from project.sso.forms import ChangeProviderForm, ProviderForm
from tenants.accounts import admission, providers
from tenants.admin.access import AdminRequest, controls_sign_in, own_membership
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Panel
from tenants.admin.display import badge, relative_time
from tenants.admin.pages import ChangePage
from tenants.admin.sites import city_site, operator_site
from tenants.admin.team_pages import city_concerned
from tenants.errors import Conflict
from tenants.mail import absolute_url
from tenants.models import IdentityProvider, Membership


def addresses(request: AdminRequest, provider: IdentityProvider | None) -> dict[str, Any]:
    return {
        "redirect_uri": attempts.redirect_uri(request.city.pk),
        "start_url": provider and absolute_url(reverse("sso:start", args=[request.city.slug])),
    }


def _unconnected() -> list[Membership]:
    return list(Membership.objects.filter(subject="").select_related("user").order_by("user__email"))


def _without_password() -> list[Membership]:
    return list(Membership.objects.filter(user__is_external=True).select_related("user").order_by("user__email"))


class ProviderPage(ChangePage):
    @classmethod
    def permits(cls, request: HttpRequest) -> bool:
        return controls_sign_in(request)


class SetUp(ProviderPage):
    name = "add"
    title = _("Set up single sign-on")
    intro = _("First register this product with your OpenID Connect provider, as a web application with a secret.")
    submit = _("Save")
    success = _("Saved. Now try it.")
    tone = "primary"
    per_object = False
    form_class = ProviderForm
    notices = [Panel("sso/addresses.html", addresses)]

    @classmethod
    def is_available(cls, request: AdminRequest, obj: None) -> bool:
        return not IdentityProvider.objects.exists()

    def perform(self, form: ProviderForm) -> IdentityProvider:
        return providers.set_up(actor=self.request.actor, **form.cleaned_data)


class Edit(ProviderPage):
    name = "edit"
    title = _("Change settings")
    intro = _(
        "If you change the groups, everyone who came in by a group has to sign in again. If you take a group from a "
        "role, all who have that role by a group leave the team until they next sign in."
    )
    submit = _("Save")
    form_class = ChangeProviderForm

    def get_initial(self) -> dict[str, Any]:
        return {name: getattr(self.object, name) for name in ProviderForm.base_fields if name != "client_secret"}

    def perform(self, form: ChangeProviderForm) -> None:
        values = {name: value for name, value in form.cleaned_data.items() if value or name != "client_secret"}
        if not providers.change(self.object, actor=self.request.actor, **values).tried_at:
            self.success = SetUp.success


class TrialPage(ChangePage):
    """Also for viewers, who connect their own account this way."""

    administrators_only = False

    @classmethod
    def permits(cls, request: HttpRequest) -> bool:
        visit = cast(AdminRequest, request).visit
        return not (visit and visit.is_by_portal)


class Try(TrialPage):
    name = "try"
    title = _("Try it")
    intro = _(
        "You sign in at the provider and then see what it says about you. You stay signed in here as you are, "
        "and can connect the two accounts."
    )
    tone = "primary"

    def perform(self, form: Any) -> HttpResponse:
        return attempts.leave_for(self.request, self.object, "trial", self.request.actor.name)


class Result(TrialPage):
    name = "result"
    title = _("Single sign-on works")
    success = _("Your account is connected. You can now use single sign-on for this city.")
    has_button = False
    template_name = "sso/result.html"

    def refusal(self) -> StrOrPromise:
        self.identity = attempts.trial(self.request.session, self.object)
        self.member = own_membership(self.request)
        return "" if self.identity else _("There is no recent result. Try it again.")

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        role = self.identity and admission.role_by_group(self.object, self.identity)
        return super().get_context_data(role=role and Membership.Role(role).label, **kwargs)

    def shown_facts(self) -> Mapping[StrOrPromise, object]:
        return {_("Subject (sub)"): self.identity and self.identity.subject}

    def perform(self, form: Any) -> None:
        """A visit connects nothing: a group's member would outlast their group that way."""
        if self.request.visit or not (self.member and self.identity):
            raise Conflict(_("That is not possible in the present state."))
        admission.connect(self.object, self.identity, self.member, actor=self.request.actor)


class Require(ProviderPage):
    name = "require"
    title = _("Require single sign-on")
    intro = _(
        "Passwords stop working for this city at once, also for those who are signed in with one now. "
        "If the provider ever locks you out, the operator can allow passwords again."
    )
    success = _("Single sign-on is now required.")
    tone = "danger"
    notices = [Panel("sso/unconnected.html", lambda request, provider: {"members": _unconnected()})]

    @classmethod
    def is_available(cls, request: AdminRequest, obj: IdentityProvider) -> bool:
        return not obj.is_required

    def refusal(self) -> StrOrPromise:
        return super().refusal() or providers.obstacle_to_requiring(self.object)

    def shown_facts(self) -> Mapping[StrOrPromise, object]:
        return {_("team"): [member.pk for member in _unconnected()]}

    def perform(self, form: Any) -> None:
        providers.require(self.object, actor=self.request.actor)


class AllowPasswords(ProviderPage):
    name = "allow"
    title = _("Allow passwords again")
    intro = _("Single sign-on keeps working. Someone who has no password needs an invitation to choose one.")
    success = _("Passwords work again for this city.")
    notices = [Panel("tenants/city_concerned.html", city_concerned)]

    @classmethod
    def is_available(cls, request: AdminRequest, obj: IdentityProvider) -> bool:
        return obj.is_required

    def perform(self, form: Any) -> None:
        providers.allow_passwords(self.object, actor=self.request.actor)


class Remove(ProviderPage):
    name = "remove"
    title = _("Remove single sign-on")
    intro = _("Everyone who is signed in through the provider is signed out. Passwords work for this city.")
    success = _("Single sign-on is removed.")
    tone = "danger"
    notices = [Panel("sso/without_password.html", lambda request, provider: {"members": _without_password()})]

    def shown_facts(self) -> Mapping[StrOrPromise, object]:
        return {_("team"): [member.pk for member in _without_password()]}

    def perform(self, form: Any) -> HttpResponse:
        providers.remove(self.object, actor=self.request.actor)
        return self.back_to_list()


class Providers(CityModelAdmin[IdentityProvider]):
    @admin.display(description=_("passwords"))
    def passwords(self, provider: IdentityProvider) -> str:
        return badge(_("Switched off"), "info") if provider.is_required else badge(_("Allowed"))

    @admin.display(description=_("tried successfully"))
    def tried(self, provider: IdentityProvider) -> StrOrPromise:
        return relative_time(provider.tried_at, never=badge(_("Not with these settings"), "warning"))

    @admin.display(description=_("groups of administrators"))
    def administrators(self, provider: IdentityProvider) -> str:
        return ", ".join(provider.administrator_groups)

    @admin.display(description=_("groups of viewers"))
    def viewers(self, provider: IdentityProvider) -> str:
        return ", ".join(provider.viewer_groups)


@admin.register(IdentityProvider, site=city_site)
class ProviderAdmin(Providers):
    intro = _("Staff sign in with the work account that they already have, such as Entra ID or Keycloak.")
    empty_text = _("Single sign-on is not set up.")
    menu_order = 92
    list_display = ["issuer"]
    fields = ["issuer", "client_id", "tried", "passwords", "administrators", "viewers", "groups_claim", "scopes"]
    pages = [SetUp, Try, Result, Edit, Require, AllowPasswords, Remove]
    panels = [Panel("sso/addresses.html", addresses)]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        if provider := IdentityProvider.objects.first():
            return HttpResponseRedirect(self.url("change", provider))
        return super().changelist_view(request, extra_context)

    def object_title(self, obj: IdentityProvider) -> str:
        return str(self.list_title)


@admin.register(IdentityProvider, site=operator_site)
class OperatorProviderAdmin(Providers):
    intro = _("The cities that have an identity provider. If one is locked out, allow passwords again.")
    menu_group = _("Customers")
    menu_order = 14
    list_display = ["municipality", "issuer", "tried", "passwords"]
    list_select_related = ["municipality"]
    ordering = ["municipality__name"]
    pages = [AllowPasswords]
