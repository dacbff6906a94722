"""The audit log's pages. Entries are stored as plain values and put into the reader's language here."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from typing import Any
from uuid import UUID

from django.apps import apps
from django.contrib import admin
from django.contrib.admin.exceptions import NotRegistered
from django.core.exceptions import FieldDoesNotExist, ValidationError
from django.db import models
from django.db.models.functions import Coalesce
from django.http import HttpRequest
from django.utils import formats
from django.utils.functional import Promise
from django.utils.html import format_html
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from tenants import audit
from tenants.admin.base import CityModelAdmin
from tenants.admin.city_choice import CITY_FILTER
from tenants.admin.dashboard import Panel
from tenants.admin.display import exact_time, with_help
from tenants.admin.exports import ExportLog
from tenants.admin.lists import BEFORE, PeriodFilter, UncountedList
from tenants.admin.products import is_shown
from tenants.admin.sites import city_site, operator_site
from tenants.ids import time_of
from tenants.models import AuditEntry

SEARCHED_AT_ONCE = 10_000

_EMPTY: tuple[object, ...] = (None, "", [], {})


class ActionFilter(admin.SimpleListFilter):
    title = _("what")
    parameter_name = "action"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[tuple[str, str]]:
        names = {name for name, module in audit.declared_in.items() if is_shown(request, module)}
        if model_admin.admin_site is city_site:
            names -= audit.never_in_a_city
        return sorted(((name, str(audit.labels[name])) for name in names), key=lambda pair: pair[1])

    def queryset(self, request: HttpRequest, queryset: models.QuerySet[Any]) -> models.QuerySet[Any]:
        return queryset.filter(action=self.value()) if self.value() else queryset


class AuditList(UncountedList):
    """No index serves a search for text and the log only grows, so it is searched one stretch at a time."""

    def get_filters(self, request: HttpRequest) -> Any:
        """The history of a row that owns others, as an application does its keys, includes theirs."""
        specs, has_filters, lookups, *rest = super().get_filters(request)
        owner_types = [[owner._meta.label_lower] for owner in audit.owners]
        if "object_id" in lookups and lookups.get("object_type") in owner_types:
            del lookups["object_type"]
            lookups["owner_id"] = lookups.pop("object_id")
        return specs, has_filters, lookups, *rest

    def get_results(self, request: HttpRequest) -> None:
        is_continued = self.params.pop(BEFORE, None)  # a new search starts with the newest again
        self.newest_url = is_continued and self.get_query_string(remove=[BEFORE])
        if self.query:
            unsearched = copy(self)
            unsearched.query = ""
            ids = unsearched.get_queryset(request).values_list("id", flat=True)
            if len(edge := ids[SEARCHED_AT_ONCE - 1 : SEARCHED_AT_ONCE + 1]) == 2:
                self.queryset = self.queryset.filter(id__gte=edge[0])
                self.searched_back_to = time_of(edge[0])
                self.older_url = self.get_query_string({BEFORE: edge[0]})
        super().get_results(request)


def differences(request: HttpRequest, entry: AuditEntry) -> dict[str, Any]:
    rows = []
    for name in entry.after | entry.before:
        field = _field(entry.object_type, name)
        values = [entry.before.get(name), entry.after.get(name)]
        if any(value not in _EMPTY for value in values):
            rows.append(
                [capfirst(value_label(entry.object_type, name)), *(_readable(field, value) for value in values)]
            )
    return {"rows": rows, "has_before": bool(entry.before), "has_after": bool(entry.after)}


def value_label(model: str, name: str) -> StrOrPromise:
    own: StrOrPromise = getattr(_field(model, name), "verbose_name", name.replace("_", " "))
    return own if isinstance(own, Promise) else audit.value_labels.get(name, own)


def _field(model: str, name: str) -> Any:
    """None for a value that is not, or no longer, a field."""
    with suppress(LookupError, FieldDoesNotExist):
        return apps.get_model(model)._meta.get_field(name)
    return None


def _readable(field: Any, value: Any) -> StrOrPromise:
    if value in _EMPTY:
        return "–"
    if value == audit.CONCEALED:
        return _("(not recorded)")
    if isinstance(value, list):
        return ", ".join(str(_readable(None, item)) for item in value)
    for stored, label in getattr(field, "flatchoices", ()):
        if stored == value:
            return str(label)
    if isinstance(value, bool):
        return _("yes") if value else _("no")
    if isinstance(field, models.DateField):
        with suppress(ValidationError):
            moment = field.to_python(value)
            return exact_time(moment) if isinstance(field, models.DateTimeField) else formats.date_format(moment)
    return str(value)


class ExportAudit(ExportLog):
    title = _("Export the audit log")
    filename = "audit"
    header = [
        *(_("what"), _("action name"), _("who"), _("via")),
        *(_("object"), _("object type"), _("object id"), _("before"), _("after")),
    ]

    def cells(self, entry: AuditEntry) -> Sequence[object]:
        return [
            *(self.admin.what(entry), entry.action, entry.actor, entry.get_channel_display()),
            *(entry.object_name, entry.object_type, entry.object_id),
            *(json.dumps(values, ensure_ascii=False) if values else "" for values in (entry.before, entry.after)),
        ]


@admin.register(AuditEntry, site=city_site)
class AuditAdmin(CityModelAdmin[AuditEntry]):
    intro = _("Who changed what, and when. Nobody can alter or delete an entry.")
    menu_order = 94
    has_history = False
    list_display = ["time", "what", "listed_subject", "who"]
    list_display_links = ["what"]
    list_filter = [ActionFilter, "channel", PeriodFilter]
    link_filters = ["object_type", "object_id", BEFORE]
    change_list_template = "tenants/audit_list.html"
    search_fields = ["actor", "object_name", "owner_name"]
    search_help_text = _("Person, object or application")
    ordering = ["-id"]
    sortable_by = ()
    fields = ["time", "actor", "channel", "subject"]
    pages = [ExportAudit]
    panels = [Panel("tenants/audit_differences.html", differences)]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[AuditList]:
        return AuditList

    def get_queryset(self, request: HttpRequest) -> models.QuerySet[AuditEntry]:
        """With the owner's present name, so that a search for it also finds what happened before a rename."""
        names = (
            models.Subquery(owner._base_manager.filter(pk=models.OuterRef("owner_id")).order_by().values("name"))
            for owner in audit.owners
        )
        return super().get_queryset(request).annotate(owner_name=Coalesce(*names, models.Value("")))

    def get_search_results(self, request: HttpRequest, queryset: models.QuerySet[AuditEntry], search_term: str) -> Any:
        if public_id := re.fullmatch(r"[a-z]+_([0-9a-f]{32})", search_term.strip()):
            row = UUID(public_id[1])
            return queryset.filter(models.Q(object_id=str(row)) | models.Q(owner_id=row)), False
        return super().get_search_results(request, queryset, search_term)

    @admin.display(description=_("object"))
    def listed_subject(self, entry: Any) -> str:
        has_other_name = entry.owner_name not in ("", entry.object_name)
        return with_help(entry.object_name, entry.owner_name) if has_other_name else str(entry.object_name)

    @admin.display(description=_("time"))
    def time(self, entry: AuditEntry) -> str:
        return format_html('<time datetime="{}">{}</time>', entry.created_at.isoformat(), exact_time(entry.created_at))

    @admin.display(description=_("what"))
    def what(self, entry: AuditEntry) -> str:
        return str(audit.labels.get(entry.action, entry.action))

    @admin.display(description=_("who"))
    def who(self, entry: AuditEntry) -> str:
        return format_html('{} <span class="quiet">{}</span>', entry.actor, entry.get_channel_display())

    @admin.display(description=_("object"))
    def subject(self, entry: AuditEntry) -> str:
        with suppress(LookupError, NotRegistered):
            target: Any = self.admin_site.get_model_admin(apps.get_model(entry.object_type))
            if not target.administrators_only and (row := target.model.objects.filter(pk=entry.object_id).first()):
                return format_html('<a href="{}">{}</a>', target.url("change", row), entry.object_name)
        return entry.object_name

    def object_title(self, obj: AuditEntry) -> str:
        return self.what(obj)


@admin.register(AuditEntry, site=operator_site)
class OperatorAuditAdmin(AuditAdmin):
    menu_group = _("Operations")
    list_display = ["time", "municipality", "what", "listed_subject", "who"]
    list_filter = [CITY_FILTER, *AuditAdmin.list_filter]
    fields = ["municipality", "time", "actor", "channel", "subject"]
