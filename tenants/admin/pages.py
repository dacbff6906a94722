"""Pages beside a model's list or object: `Page` shows something, `ChangePage` makes one state change."""

import copy
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar, Literal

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
from tenants.admin.integrators import is_integrator
from tenants.admin.stale_forms import Shown, keep_entries
from tenants.isolation import context_of

_BUSY = _("Someone else is changing this right now, so nothing was changed. Try again in a moment.")
_STALE = _(
    "Nothing was changed yet, because this has changed since you opened the page: %(parts)s. "
    "The page now shows the present state there. Check it, then send the form again."
)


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
    for_integrators = False
    """Opens the page to integrators, also one that viewers do not get, if its model is open to them."""

    admin: Any = None
    request: AdminRequest
    object: Any = None

    @classmethod
    def permits(cls, request: HttpRequest) -> bool:
        if is_integrator(request):
            return cls.for_integrators
        return is_administrator(request) or not cls.administrators_only

    @classmethod
    def is_available(cls, request: AdminRequest, obj: Any) -> bool:
        """Whether the page applies to the object as it is now. If not, it has no button and turns people back."""
        return True

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not (self.permits(request) and self.admin.has_view_permission(request)):
            raise PermissionDenied
        with ExitStack() as held:
            if self.per_object:
                self.object = self.admin.get_object(request, unquote(kwargs["object_id"]))
            if self.object and request.method == "POST":
                # Nobody else's form may come between this one's checks and its change.
                if not held.enter_context(submissions.exclusively(self.object)):
                    return self._turn_back(_BUSY)
                self.object = self.admin.get_object(request, str(self.object.pk))
            if reason := self.refusal():
                return self._turn_back(reason)
            return super().dispatch(request, *args, **kwargs)

    def _turn_back(self, reason: StrOrPromise) -> HttpResponse:
        messages.warning(self.request, str(reason))
        return HttpResponseRedirect(self.back_url())

    def refusal(self) -> StrOrPromise:
        return "" if self.is_available(self.request, self.object) else _("That is not possible in the present state.")

    def back_url(self) -> str:
        return str(self.admin.url("change", self.object) if self.object else self.admin.list_url())

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        site = self.admin.admin_site.each_context(self.request)
        own = {"title": self.title, "admin": self.admin, "object": self.object}
        return super().get_context_data(**{**site, **own, **kwargs})


class ChangePage(FormMixin[Any], Page):
    """GET shows the form, or only a question. POST calls `perform`, unless what the page showed has changed since."""

    template_name = "admin/change_page.html"
    form_class: type[forms.BaseForm] = forms.Form
    administrators_only = True
    submit: StrOrPromise = ""
    """The label of the form's button. The title serves if there is none."""
    success: StrOrPromise = _("Saved.")
    notices: ClassVar[Sequence[Panel]] = ()
    """Shown above the form, such as what the change will stop."""

    _is_bound = True
    _shown: Shown | None = None

    def shown_facts(self) -> Mapping[StrOrPromise, object]:
        """By label, what the reader's decision rests on besides the form's fields."""
        return {}

    def perform(self, form: Any) -> models.Model | HttpResponseBase | None:
        """Call the function that makes the change. Return a row to go to its page, or a response of your own."""
        raise NotImplementedError

    def show_secret(self, secret: str, obj: models.Model, template: str = "admin/secret.html", **more: Any) -> Any:
        """The secret is in this one response, which no cache keeps."""
        context = self.get_context_data(form=None, secret=secret, object=obj, next_url=self._url_of(obj), **more)
        return TemplateResponse(self.request, template, context)

    def back_to_list(self) -> HttpResponse:
        """For `perform` to return once the object is gone."""
        messages.success(self.request, str(self.success))
        return HttpResponseRedirect(self.admin.list_url())

    def get_form_kwargs(self) -> dict[str, Any]:
        arguments = super().get_form_kwargs()
        if not self._is_bound:
            del arguments["data"], arguments["files"]
        if issubclass(self.get_form_class(), forms.ModelForm) and self.object:
            arguments["instance"] = copy.copy(self.object)  # validation writes to it
        return arguments

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        notices = render_panels(self.notices, self.request, self.object)
        context = super().get_context_data(notices=notices, **kwargs)
        if context["form"] is not None:
            context["shown"] = self._shown or Shown(context["form"], self.shown_facts())
        return context

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        form = self.get_form()
        self._shown = Shown(form, self.shown_facts())  # before validation or `perform` can alter the object
        if changed := self._shown.changed_since(request.POST.get("shown", "")):
            return self._show_again(form, changed)
        if not form.is_valid():
            return self.form_invalid(form)
        try:
            with context_of(self.object):  # the operator site sees all cities, but a change belongs to one
                result = self.perform(form)
        except ValidationError as error:
            add_errors(form, error)
            return self.form_invalid(form)
        if isinstance(result, HttpResponseBase):
            return result
        messages.success(request, str(self.success))
        return HttpResponseRedirect(self._url_of(result) if result else self.back_url())

    def _show_again(self, sent: forms.BaseForm, changed: Mapping[str, str]) -> HttpResponse:
        messages.warning(self.request, _STALE % {"parts": ", ".join(dict.fromkeys(changed.values()))})
        self._is_bound = False
        form = self.get_form()
        keep_entries(sent, form, but=changed)
        return self.render_to_response(self.get_context_data(form=form), status=409)

    def _url_of(self, obj: models.Model) -> str:
        return str(self.admin.admin_site.get_model_admin(type(obj)).url("change", obj))
