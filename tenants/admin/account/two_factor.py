"""Setting up, using and removing the second step."""

from typing import Any

import django_otp
import segno
from django import forms
from django.contrib import messages
from django.contrib.auth.views import RedirectURLMixin
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext_lazy as _

from tenants.accounts import record, two_factor
from tenants.admin.access import stay_signed_in
from tenants.admin.account.base import AccountPage, OwnAccountPage
from tenants.models import Authenticator


class CodeForm(forms.Form):
    code = forms.CharField(
        label=_("Code from the app"),
        help_text=_("No phone at hand? Enter one of your recovery codes."),
        max_length=40,
        widget=forms.TextInput({"autocomplete": "one-time-code", "autocapitalize": "none", "class": "code"}),
    )


class SetUpForm(CodeForm):
    # Travels with the form, so that nothing is stored until a code proves that the app has it.
    secret = forms.RegexField(r"\A[A-Z2-7]{32}\Z", widget=forms.HiddenInput)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["code"].help_text = _("Six digits. They change every 30 seconds.")


class EnterCode(RedirectURLMixin, AccountPage):
    title = _("Enter your code")
    intro = _("Open your authenticator app to finish signing in.")
    submit = _("Sign in")
    form_class = CodeForm
    next_page = "admin:index"

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not self.request.owes_code:
            return redirect(self.get_success_url())
        return super().dispatch(request, *args, **kwargs)

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields["code"].widget.attrs["autofocus"] = True
        return form

    def perform(self, form: CodeForm) -> HttpResponse:
        user, code = self.request.user, form.cleaned_data["code"]
        _mark_verified(self.request, two_factor.verify(user, code, self.address))
        record.of_account(user, record.Event.SUCCEEDED, two_factor.method_of(code), self.address)
        return super().perform(form)


class SetUp(OwnAccountPage):
    template_name = "tenants/two_factor_setup.html"
    title = _("Set up two-step sign-in")
    intro = _("With a code from your phone as the second step, a stolen password alone opens nothing.")
    submit = _("Turn on")
    form_class = SetUpForm

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if self.request.user.has_two_factor:
            if request.method == "POST" and request.POST.get("secret") != self.request.user.authenticator.secret:
                messages.warning(request, str(two_factor.ALREADY_SET_UP))
            return redirect(f"{self.site.name}:two_factor")
        return super().dispatch(request, *args, **kwargs)

    def get_initial(self) -> dict[str, Any]:
        return {"secret": two_factor.new_secret()}

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        form = context["form"]
        secret = getattr(form, "cleaned_data", {}).get("secret") or form.initial["secret"]
        code = segno.make(two_factor.provisioning_uri(self.request.user, secret))
        return {**context, "secret": secret, "qr": code.svg_data_uri(scale=4, light="#fff")}

    def perform(self, form: SetUpForm) -> HttpResponse:
        authenticator, codes = two_factor.enable(
            self.request.user, **form.cleaned_data, actor=self.request.actor, address=self.address
        )
        _mark_verified(self.request, authenticator)
        return _show_recovery_codes(self, codes)


class Manage(OwnAccountPage):
    template_name = "tenants/two_factor.html"
    title = _("Two-step sign-in")
    form_class = CodeForm

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not self.request.user.has_two_factor:
            if request.method == "POST":
                messages.warning(request, str(two_factor.ALREADY_REMOVED))
            return redirect(f"{self.site.name}:two_factor_setup")
        return super().dispatch(request, *args, **kwargs)

    def perform(self, form: CodeForm) -> HttpResponse:
        user, code = self.request.user, form.cleaned_data["code"]
        authenticator, method = two_factor.verify(user, code, self.address), two_factor.method_of(code)
        if "remove" not in self.request.POST:
            return _show_recovery_codes(self, two_factor.renew_recovery_codes(authenticator, method, self.address))
        two_factor.disable(user, actor=self.request.actor, method=method, address=self.address)
        stay_signed_in(self.request)
        messages.success(self.request, _("Your app is removed. You can set up a new one now."))
        return redirect(f"{self.site.name}:two_factor_setup")


def _mark_verified(request: HttpRequest, authenticator: Authenticator) -> None:
    request.session.cycle_key()
    django_otp.login(request, authenticator)


def _show_recovery_codes(page: AccountPage, codes: list[str]) -> HttpResponse:
    context = {**page.site.each_context(page.request), "title": _("Your recovery codes"), "secret": "\n".join(codes)}
    return TemplateResponse(page.request, "tenants/recovery_codes.html", context)
