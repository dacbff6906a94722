"""Signing in with a password, changing it and replacing a forgotten one."""

from typing import Any

from axes.utils import reset as lift_lockout
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import forms as auth_forms
from django.contrib.auth import views
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse, reverse_lazy
from django.utils.translation import gettext_lazy as _

from tenants.accounts import record, sign_in
from tenants.accounts.record import Event, Method
from tenants.accounts.sessions import end_sessions
from tenants.admin.access import stay_signed_in
from tenants.admin.account.base import AccountPage, OwnAccountPage
from tenants.context import all_cities
from tenants.models import IdentityProvider


class SignInForm(auth_forms.AuthenticationForm):
    # Plain text and not an e-mail field: an operator may have a user name instead.
    username = auth_forms.UsernameField(
        label=_("E-mail address"), widget=forms.TextInput({"autofocus": True, "inputmode": "email"})
    )
    error_messages = {
        **auth_forms.AuthenticationForm.error_messages,
        "invalid_login": _("The e-mail address or the password is wrong."),
    }

    def clean_username(self) -> str:
        return sign_in.username_for(self.cleaned_data["username"])


class NewPasswordLabels(forms.Form):
    """One line of advice in place of Django's list of rules. A broken rule still names itself."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = _("At least 12 characters. Several unrelated words work well.")
        self.fields["new_password2"].label = _("Repeat the new password")
        self.fields["new_password2"].help_text = ""


class NewPasswordForm(NewPasswordLabels, auth_forms.SetPasswordForm):  # type: ignore[type-arg]
    pass


class ChangePasswordForm(NewPasswordLabels, auth_forms.PasswordChangeForm):
    pass


class AddressForm(forms.Form):
    email = forms.EmailField(label=_("E-mail address"), widget=forms.EmailInput({"autocomplete": "email"}))


class SignIn(AccountPage, views.LoginView):
    template_name = "admin/login.html"
    title = _("Sign in")
    form_class = SignInForm
    redirect_authenticated_user = True

    def get_default_redirect_url(self) -> str:
        return reverse(f"{self.site.name}:index")

    def offers_single_sign_on(self) -> bool:
        with all_cities():
            return self.site.name == "admin" and IdentityProvider.objects.exists()

    def perform(self, form: SignInForm) -> HttpResponse:
        user = form.get_user()
        event = Event.CODE_REQUESTED if user.has_two_factor else Event.SUCCEEDED
        record.of_account(user, event, Method.PASSWORD, self.address)
        return super().perform(form)

    def form_invalid(self, form: Any) -> HttpResponse:
        """Records what django-axes has counted. Attempts during a lockout cost nothing, and could fill the disk."""
        if getattr(self.request, "axes_failures_since_start", None):
            user = sign_in.account_for(form.cleaned_data["username"])
            record.of_account(user, Event.FAILED, Method.PASSWORD, self.address)
            if getattr(self.request, "axes_locked_out", False):
                record.of_account(user, Event.LOCKED_OUT, Method.PASSWORD, self.address)
        return super().form_invalid(form)


class ChangePassword(OwnAccountPage, views.PasswordChangeView):
    title = _("Change password")
    intro = _("You stay signed in here, and are signed out everywhere else.")
    form_class = ChangePasswordForm

    def perform(self, form: ChangePasswordForm) -> HttpResponse:
        response = super().perform(form)
        end_sessions(self.request.user)  # Django ends only those that the password opened
        stay_signed_in(self.request)
        record.of_account(self.request.user, Event.PASSWORD_CHANGED, Method.PASSWORD, self.address)
        return response

    def form_invalid(self, form: Any) -> HttpResponse:
        if form.has_error("old_password", "password_incorrect"):
            record.of_account(self.request.user, Event.FAILED, Method.PASSWORD, self.address)
        return super().form_invalid(form)

    def get_success_url(self) -> str:
        messages.success(self.request, _("Your password is changed."))
        return reverse(f"{self.site.name}:index")


class ForgotPassword(AccountPage):
    title = _("Forgot your password?")
    intro = _("We will send you a link with which you can choose a new one.")
    submit = _("Send link")
    form_class = AddressForm

    def perform(self, form: AddressForm) -> HttpResponse:
        sign_in.request_password_reset(form.cleaned_data["email"])
        if settings.STADTTOR_SENDS_MAIL:
            text = _(
                "If this address has an account, we send it a link, but at most one every five minutes. "
                "If you asked just before, use the link in that e-mail."
            )
            messages.success(self.request, text)
        else:
            messages.warning(self.request, _("No e-mail can be sent at present. Please contact your operator."))
        return redirect("admin:login")


class NewPassword(AccountPage, views.PasswordResetConfirmView):
    template_name = "tenants/new_password.html"
    title = _("Choose a new password")
    submit = _("Save")
    form_class = NewPasswordForm
    success_url = reverse_lazy("admin:login")

    def perform(self, form: NewPasswordForm) -> HttpResponse:
        lift_lockout(username=form.user.username)
        response = super().perform(form)
        end_sessions(form.user)
        record.of_account(form.user, Event.PASSWORD_CHANGED, Method.RESET_LINK, self.address)
        messages.success(self.request, _("Your password is changed."))
        return response
