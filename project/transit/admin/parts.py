"""What the pages of the timetable's parts have in common."""

from typing import Any, TypeVar

from django import forms
from django.contrib import messages
from django.db import models
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from project.transit.admin.effects import ReportsFlagged
from project.transit.models import Entity, Timetable
from project.transit.timetable import editing
from tenants.admin.base import CityModelAdmin
from tenants.admin.pages import ChangePage

E = TypeVar("E", bound=Entity)


def current_version() -> models.Subquery:
    """One value to compare with. After a join instead, an index of the version's parts would not give their order."""
    return models.Subquery(Timetable.objects.filter(is_current=True).values("pk"))


def current(model: type[E]) -> models.QuerySet[E]:
    return model.objects.filter(timetable=current_version())


class PartAdmin(CityModelAdmin[E]):
    sortable_by = ()

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[E]:
        return super().get_queryset(request).filter(timetable=current_version())


class PartForm(forms.ModelForm[Any]):
    """Offers only parts of the current timetable as choices."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        field: Any
        for field in self.fields.values():
            if isinstance(field, forms.ModelChoiceField) and field.queryset is not None:
                field.queryset = current(field.queryset.model)

    @property
    def values(self) -> dict[str, Any]:
        """The model's own fields."""
        return {name: value for name, value in self.cleaned_data.items() if name in (self._meta.fields or ())}


class PartPage(ChangePage):
    """An import replaces every part, so a form that was open meanwhile is about a row that no page shows any more."""

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        try:
            return super().dispatch(request, *args, **kwargs)
        except Http404:
            key = kwargs.get("object_id", "")
            if not (key.isdecimal() and len(key) < 19 and self.admin.model.objects.filter(pk=key).exists()):
                raise
        messages.warning(request, _("A new timetable was imported in the meantime, so nothing was changed."))
        return HttpResponseRedirect(self.admin.list_url())


class Edit(PartPage, ReportsFlagged):
    name = "edit"
    button: StrOrPromise = _("Edit")
    submit = _("Save")

    @property
    def row(self) -> Any:
        return self.object or self.admin.model()

    def perform(self, form: Any) -> models.Model:
        saved: Entity = editing.save_part(self.row, form.values, actor=self.request.actor)
        return saved


class Add(ChangePage):
    """Put this before an `Edit` page, to use its form for a new row."""

    name = "add"
    per_object = False
    button: StrOrPromise = ""
    tone = "primary"


class Remove(PartPage, ReportsFlagged):
    name = "remove"
    title = _("Remove")
    success = _("Removed.")
    tone = "danger"
    intro = _("Remove this from the timetable? Bookings that depend on it are kept, and flagged for you.")

    def perform(self, form: Any) -> HttpResponse:
        editing.remove_part(self.object, actor=self.request.actor)
        return self.back_to_list()


def trips_link(**filters: Any) -> str:
    url = f"{reverse('admin:transit_trip_changelist')}?{urlencode(filters)}"
    return format_html('<a href="{}">{}</a>', url, _("Show trips"))
