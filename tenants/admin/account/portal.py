"""Coming in through a portal link, and leaving again."""

from typing import Any, cast

from django import forms
from django.contrib.auth.views import LogoutView
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers
from django.utils.translation import gettext_lazy as _

from tenants.accounts import portal, visits
from tenants.admin.access import AdminRequest
from tenants.admin.account.base import AccountPage
from tenants.admin.display import city_url


class EnterByPortal(AccountPage):
    """Only the button uses the link up, so a browser or a scanner that loads it ahead spoils nothing."""

    template_name = "tenants/portal.html"
    title = _("Sign in")
    submit = _("Continue")
    form_class = forms.Form

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (session := portal.find(kwargs["token"])):
            return self._refuse("", status=404)
        if request.method != "POST" and not portal.is_usable(session):
            return self._refuse(session.return_url, status=410)
        self.session = session
        return super().dispatch(request, *args, **kwargs)

    def perform(self, form: forms.Form) -> HttpResponse:
        if not portal.use(self.session, self.address):
            return self._refuse(self.session.return_url, status=410)
        visits.start_by_portal(self.request, self.session)
        return redirect(city_url(self.session.municipality))

    def _refuse(self, return_url: str, status: int) -> HttpResponse:
        response = render(self.request, "tenants/portal_spent.html", {"return_url": return_url}, status=status)
        add_never_cache_headers(response)
        return response


class SignOut(LogoutView):
    """Someone whom the portal sent has no use for the form that asks for a password."""

    def post(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        visit = cast(AdminRequest, request).visit
        response = super().post(request, *args, **kwargs)
        if not (visit and visit.is_by_portal):
            return response
        vars(request).update(city=None, role="", visit=None)
        return render(request, "tenants/portal_left.html", {"return_url": visit.return_url})
