"""Accepting an invitation."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import never_cache

from tenants.accounts import invitations, record, team
from tenants.admin.access import require_sign_in
from tenants.admin.account.base import AccountPage
from tenants.admin.account.passwords import NewPasswordForm
from tenants.admin.display import city_url
from tenants.context import city_context
from tenants.models import IdentityProvider, User


class AcceptInvitation(AccountPage):
    """A new person chooses a password. One who has an account signs in with it, and the link never changes it."""

    template_name = "tenants/invitation.html"
    title = _("Join the team")
    submit = _("Accept invitation")

    @method_decorator(never_cache)
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (invitation := invitations.find(kwargs["token"])):
            return render(request, "tenants/invitation_invalid.html", status=404)
        if not invitation.municipality.is_active:
            return render(request, "tenants/invitation_paused.html", {"invitation": invitation}, status=403)
        with city_context(invitation.municipality):
            provider = IdentityProvider.objects.first()
        wants_password = "password" in request.GET or request.method == "POST"
        if provider and (provider.is_required or not wants_password):
            context = {"title": self.title, "invitation": invitation, "provider": provider, "token": kwargs["token"]}
            return render(request, "tenants/invitation_provider.html", context)
        self.invitation, self.account = invitation, team.find_user(invitation.email)
        if self.account and (detour := require_sign_in(request)):
            messages.info(request, _("You already have an account. Sign in to accept the invitation."))
            return detour
        return super().dispatch(request, *args, **kwargs)

    def get_form(self, form_class: Any = None) -> forms.Form:
        if self.account:
            return forms.Form(**self.get_form_kwargs())
        newcomer = User(username=self.invitation.email, email=self.invitation.email)
        return NewPasswordForm(newcomer, **self.get_form_kwargs())

    def perform(self, form: forms.Form) -> HttpResponse:
        if self.account:
            invitations.accept(self.invitation, self.request.user)
        else:
            user = invitations.accept_as_new_user(self.invitation, form.cleaned_data["new_password1"])
            login(self.request, user, "django.contrib.auth.backends.ModelBackend")
            record.of_account(user, record.Event.SUCCEEDED, record.Method.INVITATION, self.address)
        messages.success(self.request, _("Welcome. You are now on the team."))
        return redirect(city_url(self.invitation.municipality))
