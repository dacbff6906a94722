"""The pages on the way to a city's identity provider and back."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib.auth.views import RedirectURLMixin
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _
from django.views import View
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django_stubs_ext import StrOrPromise

from project.sso import attempts, protocol
from project.sso.attempts import Attempt
from tenants.accounts import admission, invitations, providers, record, visits
from tenants.accounts.admission import Identity
from tenants.accounts.record import Event, Method, Reason
from tenants.accounts.sign_in import exact_address
from tenants.admin.account.base import AccountPage
from tenants.admin.addresses import parse_address
from tenants.admin.display import admin_url, city_url
from tenants.audit import Actor, Channel
from tenants.context import all_cities, city_context
from tenants.models import IdentityProvider

_REFUSALS: dict[str, StrOrPromise] = {
    Reason.NOT_ADMITTED: _(
        "Your account is not connected with a member of this city's team, and is in no group that is admitted. "
        "Ask an administrator for an invitation."
    ),
    Reason.TOO_MANY_GROUPS: _(
        "The provider has not said which groups you are in. Entra ID leaves them out above 200. Ask an administrator "
        "for an invitation, or to have only the groups sent that are assigned to this application."
    ),
}


def _provider_of(city: Q) -> IdentityProvider | None:
    with all_cities():
        return (
            IdentityProvider.objects.select_related("municipality").filter(city, municipality__is_active=True).first()
        )


class CityForm(forms.Form):
    city = forms.CharField(
        label=_("Your city's short name"),
        help_text=_("It follows “/admin/city/” in the address of your city's pages."),
        max_length=63,
    )


class FindCity(RedirectURLMixin, AccountPage):
    """Asks for the city, unless the page that the person wanted names it. No list of the cities is shown."""

    title = _("Single sign-on")
    submit = _("Continue")
    form_class = CityForm

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        wanted = parse_address(self.get_redirect_url())
        return (wanted and wanted.slug and self._on_to(wanted.slug)) or super().get(request, *args, **kwargs)

    def perform(self, form: CityForm) -> HttpResponse:
        if response := self._on_to(form.cleaned_data["city"]):
            return response
        raise ValidationError({"city": _("No city with this short name has single sign-on.")})

    def _on_to(self, slug: str) -> HttpResponse | None:
        provider = _provider_of(Q(municipality__slug=slug)) or _provider_of(Q(municipality__slug__iexact=slug))
        if not provider:
            return None
        start = reverse("sso:start", args=[provider.municipality.slug])
        return HttpResponseRedirect(f"{start}?{urlencode({'next': self.get_redirect_url()})}")


class Start(RedirectURLMixin, AccountPage):
    template_name = "sso/start.html"
    title = _("Single sign-on")
    submit = _("Sign in with your work account")
    form_class = forms.Form

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (provider := _provider_of(Q(municipality__slug=kwargs["slug"]))):
            return redirect("admin:login")
        self.provider = provider
        return super().dispatch(request, *args, **kwargs)

    def perform(self, form: forms.Form) -> HttpResponse:
        start, wanted = city_url(self.provider.municipality), self.get_redirect_url()
        return attempts.leave_for(self.request, self.provider, "sign_in", wanted if wanted.startswith(start) else start)


@never_cache
@require_POST
def accept_invitation(request: HttpRequest, token: str) -> HttpResponse:
    invitation = invitations.find(token)
    if invitation and (provider := _provider_of(Q(municipality=invitation.municipality_id))):
        return attempts.leave_for(request, provider, "invitation", str(invitation.pk))
    return redirect("account:invitation", token)  # which says what is wrong


@method_decorator(never_cache, name="dispatch")
class Callback(View):
    provider: IdentityProvider | None

    def get(self, request: HttpRequest, city_id: UUID) -> HttpResponse:
        attempt = attempts.take(request.session, request.GET.get("state", ""))
        self.provider = provider = _provider_of(Q(municipality=city_id))
        visit = None if attempt else visits.present(request.session)
        if visit and visit.membership and visit.grant.city.pk == city_id:
            # A second tab, or the back button. Signing in has emptied the session of its attempts.
            return HttpResponseRedirect(city_url(visit.grant.city))
        if not (attempt and provider and attempt.provider == str(provider.pk)):
            return self._refuse(_("This attempt has expired, was already used, or began in another browser."), 400)
        with city_context(city_id):
            name = ""
            try:
                identity = self._identify(provider, attempt)
                name = identity.name
                return self._go_on(provider, attempt, identity)
            except ValidationError as error:
                self._record(name, Event.FAILED, Reason.NOT_ADMITTED if name else Reason.PROVIDER_ERROR)
                back = admin_url(provider) if attempt.purpose == "trial" else ""
                return self._refuse(" ".join(error.messages), 403, back)

    def _identify(self, provider: IdentityProvider, attempt: Attempt) -> Identity:
        answer = self.request.GET
        if answer.get("iss", provider.issuer) != provider.issuer:
            raise protocol.ProviderError(_("The answer comes from another issuer."))
        if "error" in answer or not answer.get("code"):
            cause = f"{answer.get('error', '')} {answer.get('error_description', '')}".strip()[:300] or "–"
            raise protocol.ProviderError(_("The provider has refused: %(cause)s") % {"cause": cause})
        back = attempts.redirect_uri(provider.municipality_id)
        return protocol.identify(
            provider, back, code=str(answer["code"]), nonce=attempt.nonce, verifier=attempt.verifier
        )

    def _go_on(self, provider: IdentityProvider, attempt: Attempt, identity: Identity) -> HttpResponse:
        if attempt.purpose == "trial":
            providers.note_success(provider, actor=Actor(Channel.ADMIN, attempt.detail))
            attempts.keep_trial(self.request.session, provider, identity)
            return HttpResponseRedirect(admin_url(provider, "result"))
        if attempt.purpose == "invitation":
            member = admission.accept_invitation(provider, identity, attempt.detail)
        elif isinstance(admitted := admission.admit(provider, identity), Reason):
            self._record(identity.name, Event.FAILED, admitted)
            return self._refuse(_REFUSALS[admitted], 403)
        else:
            member = admitted
        self._record(str(member), Event.SUCCEEDED)
        visits.start_by_provider(self.request, provider, member)
        return HttpResponseRedirect(attempt.detail if attempt.purpose == "sign_in" else city_url(member.municipality))

    def _record(self, person: str, event: str, reason: str = "") -> None:
        record.in_city(person, event, Method.PROVIDER, exact_address(self.request), reason)

    def _refuse(self, cause: StrOrPromise, status: int, back: str = "") -> HttpResponse:
        if self.provider and not back:
            back = reverse("sso:start", args=[self.provider.municipality.slug])
        context = {"title": _("Single sign-on did not work"), "cause": cause, "back": back}
        return render(self.request, "sso/refused.html", context, status=status)
