"""Pages beside a model's list or object: `Page` shows something, `ChangePage` makes one state change."""

import copy
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Literal
from uuid import uuid4

from django import forms
from django.contrib import messages
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.utils.translation import gettext_lazy as _
from django.views.generic import TemplateView
from django.views.generic.edit import FormMixin
from django_stubs_ext import StrOrPromise

from tenants import submissions
from tenants.admin.access import AdminRequest, is_administrator
from tenants.admin.dashboard import Panel, render_panels
from tenants.admin.forms import add_errors
from tenants.context import city_context
from tenants.isolation import CityBoundModel

_REPEATED = _("This form was already sent, so nothing was done a second time. A secret is shown only once.")


class Page(TemplateView):
    name: ClassVar[str]
    """The last part of the address and of the URL's name."""
    title: StrOrPromise
    intro: StrOrPromise = ""
    button: StrOrPromise = ""
    """The label of the button that leads here, where the title is too long for one."""
    has_button = True
    tone: Literal["", "primary", "danger"] = ""
    per_object = True
    administrators_only = False

    admin: Any = None
    request: AdminRequest
    object: Any = None

    @classmethod
    def permits(cls, request: HttpRequest) -> bool:
        return is_administrator(request) or not cls.administrators_only

    @classmethod
    def is_available(cls, request: AdminRequest, obj: Any) -> bool:
        """Whether the page applies to the object as it is now. If not, it has no button and turns people back."""
        return True

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (self.permits(request) and self.admin.has_view_permission(request)):
            raise PermissionDenied
        if self.per_object:
            self.object = self.admin.get_object(request, unquote(kwargs["object_id"]))
        if reason := self.refusal():
            messages.warning(request, str(reason))
            return HttpResponseRedirect(self.back_url())
        return super().dispatch(request, *args, **kwargs)

    def refusal(self) -> StrOrPromise:
        return "" if self.is_available(self.request, self.object) else _("That is not possible in the present state.")

    def back_url(self) -> str:
        return str(self.admin.url("change", self.object) if self.object else self.admin.list_url())

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        site = self.admin.admin_site.each_context(self.request)
        own = {"title": self.title, "admin": self.admin, "object": self.object}
        return super().get_context_data(**{**site, **own, **kwargs})


class ChangePage(FormMixin[Any], Page):
    """GET shows the form, or only a question. POST calls `perform`, once for each time that the form was shown."""

    template_name = "admin/change_page.html"
    form_class: type[forms.BaseForm] = forms.Form
    administrators_only = True
    submit: StrOrPromise = ""
    """The label of the form's button. The title serves if there is none."""
    success: StrOrPromise = _("Saved.")
    notices: ClassVar[Sequence[Panel]] = ()
    """Shown above the form, such as what the change will stop."""

    def perform(self, form: Any) -> models.Model | HttpResponse | None:
        """Call the function that makes the change. Return a row to go to its page, or a response of your own."""
        raise NotImplementedError

    def show_secret(self, secret: str, obj: models.Model, template: str = "admin/secret.html", **more: Any) -> Any:
        """The secret is in this one response, which no cache keeps. Reloading it only finds a used form."""
        context = self.get_context_data(form=None, secret=secret, object=obj, next_url=self._url_of(obj), **more)
        return TemplateResponse(self.request, template, context)

    def back_to_list(self) -> HttpResponse:
        """For `perform` to return once the object is gone."""
        messages.success(self.request, str(self.success))
        return HttpResponseRedirect(self.admin.list_url())

    def get_form_kwargs(self) -> dict[str, Any]:
        arguments = super().get_form_kwargs()
        if issubclass(self.get_form_class(), forms.ModelForm) and self.object:
            arguments["instance"] = copy.copy(self.object)  # validation writes to it
        return arguments

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        notices = render_panels(self.notices, self.request, self.object)
        return super().get_context_data(submission=uuid4(), notices=notices, **kwargs)

    def refusal(self) -> StrOrPromise:
        shown_for = self.request.POST.get("shown_for")
        if shown_for and shown_for != str(getattr(self.request.city, "pk", "")):
            return _("You switched cities after opening that form, so nothing was changed.")
        if submissions.was_made(self.request.POST.get("submission", "")):
            return _REPEATED
        return super().refusal()

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        form = self.get_form()
        if not form.is_valid():
            return self.form_invalid(form)
        try:
            with submissions.once(request.POST.get("submission", ""), _REPEATED), self._city_of_object():
                result = self.perform(form)
        except ValidationError as error:
            add_errors(form, error)
            return self.form_invalid(form)
        if isinstance(result, HttpResponse):
            return result
        messages.success(request, str(self.success))
        return HttpResponseRedirect(self._url_of(result) if result else self.back_url())

    def _city_of_object(self) -> AbstractContextManager[None]:
        """The operator site sees all cities, but a change and its audit entry belong to one."""
        city = isinstance(self.object, CityBoundModel) and getattr(self.object, self.object.city_column)
        return city_context(city) if city else nullcontext()

    def _url_of(self, obj: models.Model) -> str:
        return str(self.admin.admin_site.get_model_admin(type(obj)).url("change", obj))
