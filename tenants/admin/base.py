"""The base of every model's pages. Django's own pages only show; each change is a `ChangePage`."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, TypeVar, cast

from django import forms
from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.utils import flatten_fieldsets, quote, unquote
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import models
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern, path, reverse
from django.utils.http import urlencode
from django.utils.text import capfirst
from django_stubs_ext import StrOrPromise

from tenants.admin.access import AdminRequest, is_administrator
from tenants.admin.dashboard import Panel, render_panels
from tenants.admin.integrators import is_integrator, is_open, own_application
from tenants.admin.lists import UncountedList
from tenants.admin.pages import Page
from tenants.admin.products import is_shown, only_where_shown

M = TypeVar("M", bound=models.Model)


class CityModelAdmin(admin.ModelAdmin[M]):
    pages: ClassVar[Sequence[type[Page]]] = ()
    panels: ClassVar[Sequence[Panel]] = ()
    notices: ClassVar[Sequence[Panel]] = ()
    personal_fields: ClassVar[Sequence[str]] = ()
    """Columns, fields, filters and search fields that viewers do not get."""
    link_filters: ClassVar[Sequence[str]] = ()
    """Query parameters that links from other pages may use, besides those of `list_filter`."""
    application_field = ""
    """The lookup from a row to its application. Naming it opens that application's rows to its integrators."""
    integrator_fields: ClassVar[Sequence[Any]] = ()
    """The only columns, fields, filters, search fields and bulk actions that integrators get."""
    administrators_only = False
    has_history = True
    in_menu = True
    menu_order = 50
    intro: StrOrPromise = ""
    empty_text: StrOrPromise = ""

    list_per_page = 50
    longest_search = 500  # each word is a condition, and SQLite takes only so many
    show_facets = admin.ShowFacets.NEVER
    preserve_filters = False
    empty_value_display = "–"

    @property
    def media(self) -> forms.Media:
        """None of Django's scripts. A subclass's `Media` still adds its own."""
        return forms.Media()

    @property
    def list_title(self) -> StrOrPromise:
        return capfirst(self.opts.verbose_name_plural) or ""

    @property
    def menu_group(self) -> StrOrPromise:
        return self.opts.app_config.verbose_name

    @property
    def for_integrators(self) -> bool:
        return bool(self.application_field)

    def url(self, page: str, obj: models.Model | None = None) -> str:
        return reverse(f"{self.admin_site.name}:{self._url_name(page)}", args=[quote(str(obj.pk))] if obj else [])

    def list_url(self) -> str:
        return self.url("changelist")

    def get_urls(self) -> list[URLPattern]:
        views: dict[str, Any] = {
            f"{'<path:object_id>/' if page.per_object else ''}{page.name}/": (
                page.name,
                only_where_shown(page.as_view(admin=self), page.__module__),
                page.for_integrators,
            )
            for page in self.pages
        }
        views[""] = "changelist", self.changelist_view, True
        views["<path:object_id>/change/"] = "change", self.change_view, True
        if self.has_history:
            views["<path:object_id>/history/"] = "history", self.history_view, False
        return [
            path(route, self._guarded(view, for_integrators), name=self._url_name(name))
            for route, (name, view, for_integrators) in views.items()
        ]

    def _guarded(self, view: Any, for_integrators: bool) -> Any:
        site: Any = self.admin_site
        shown = only_where_shown(view, self.__module__)
        return site.admin_view(shown, for_integrators=for_integrators and self.for_integrators)

    def _url_name(self, page: str) -> str:
        return f"{self.opts.app_label}_{self.opts.model_name}_{page}"

    # Who may do what

    def has_view_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        if is_integrator(request):
            return self.for_integrators
        return is_administrator(request) or (self.admin_site.has_permission(request) and not self.administrators_only)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.in_menu and is_shown(request, self.__module__) and self.has_view_permission(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: M | None = None) -> bool:
        return False

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = super().get_actions(request) if is_administrator(request) or is_integrator(request) else {}
        return {name: actions[name] for name in self.permitted(request, actions)}

    def confine(self, request: HttpRequest, rows: models.QuerySet[M]) -> models.QuerySet[M]:
        """To an integrator's application. It is apart from `get_queryset`, so that overriding that cannot undo it."""
        return rows.filter(**{self.application_field: own_application(request)}) if is_integrator(request) else rows

    def permitted(self, request: HttpRequest, names: Iterable[Any]) -> list[Any]:
        if is_integrator(request):
            names = [name for name in names if name in self.integrator_fields]
        hidden = () if is_administrator(request) else self.personal_fields
        return [name for name in names if name not in hidden]

    # The list

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[UncountedList]:
        return UncountedList

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        return True  # the list itself is stricter than this check can be

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        return self.permitted(request, self.list_display)

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        return self.permitted(request, self.list_filter)

    def get_search_fields(self, request: HttpRequest) -> list[str]:
        return self.permitted(request, self.search_fields)

    def get_search_results(self, request: HttpRequest, queryset: models.QuerySet[M], search_term: str) -> Any:
        return super().get_search_results(request, queryset, search_term[: self.longest_search])

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        context = {
            "title": self.list_title,
            "buttons": self._buttons(request, None),
            "bulk_actions": self.get_action_choices(request, []),
        }
        return super().changelist_view(request, context | (extra_context or {}))

    def response_action(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse | None:
        try:
            for ticked in request.POST.getlist(ACTION_CHECKBOX_NAME):
                self.opts.pk.to_python(ticked)
        except ValidationError:
            raise Http404 from None  # like any unknown id; Django would answer 500
        return super().response_action(request, *args, **kwargs)

    # The object

    def object_title(self, obj: M) -> str:
        return str(obj)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> M:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if not (obj := super().get_object(request, object_id)):
            raise Http404
        if is_integrator(request) and not self.confine(request, self.model._default_manager.filter(pk=obj.pk)).exists():
            raise Http404
        return obj

    def get_fieldsets(self, request: HttpRequest, obj: M | None = None) -> Any:
        """Only what is named. Django would fall back to every field, secrets included."""
        names: Any = self.fields or self.list_display
        fieldsets = self.fieldsets or [(None, {"fields": names})]
        return [(name, {**part, "fields": self.permitted(request, part["fields"])}) for name, part in fieldsets]

    def get_readonly_fields(self, request: HttpRequest, obj: M | None = None) -> list[Any]:
        return flatten_fieldsets(self.get_fieldsets(request, obj))

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        obj = context["original"]
        context.update(
            title=self.object_title(obj),
            admin=self,
            buttons=self._buttons(request, obj),
            notices=render_panels(self.notices, request, obj),
            panels=render_panels(self.panels, request, obj),
            history_url=self.has_history and not is_integrator(request) and self.url("history", obj),
        )
        return super().render_change_form(request, context, *args, **kwargs)

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        obj = self.get_object(request, unquote(object_id))
        query = urlencode({"object_type": self.opts.label_lower, "object_id": obj.pk})
        return HttpResponseRedirect(f"{reverse(f'{self.admin_site.name}:tenants_auditentry_changelist')}?{query}")

    def _buttons(self, request: HttpRequest, obj: M | None) -> list[dict[str, Any]]:
        return [
            {"url": self.url(page.name, obj), "label": page.button or page.title, "tone": page.tone}
            for page in self.pages
            if page.has_button
            and is_shown(request, page.__module__)
            and page.per_object == (obj is not None)
            and is_open(request, page)
            and page.permits(request)
            and page.is_available(cast(AdminRequest, request), obj)
        ]
