from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.decorators import method_decorator
from django.views.decorators.cache import never_cache
from django.views.generic import FormView
from django_stubs_ext import StrOrPromise

from tenants.accounts.sign_in import exact_address
from tenants.admin.access import AdminRequest
from tenants.admin.forms import add_errors


class AccountPage(FormView[Any]):
    """One form. A page that belongs to a site has that site's menu."""

    template_name = "tenants/account_form.html"
    title: StrOrPromise
    intro: StrOrPromise = ""
    submit: StrOrPromise = ""
    site: Any = None
    request: AdminRequest

    @method_decorator(never_cache)
    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        return super().dispatch(request, *args, **kwargs)

    @property
    def address(self) -> str:
        """The client's, for the record of sign-ins."""
        return exact_address(self.request)

    def perform(self, form: Any) -> HttpResponse:
        return super().form_valid(form)

    def form_valid(self, form: Any) -> HttpResponse:
        try:
            return self.perform(form)
        except ValidationError as error:
            add_errors(form, error)
            return self.form_invalid(form)

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        frame = self.site.each_context(self.request) if self.site else {}
        return {**super().get_context_data(**kwargs), **frame, "title": self.title}


class OwnAccountPage(AccountPage):
    """Changes the account of whoever signed in with its password. A visitor has none."""

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        super().setup(request, *args, **kwargs)
        if self.request.visit:
            raise PermissionDenied
