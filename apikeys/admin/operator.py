"""The keys of all cities on the operator site, where the operator grants and reviews the right to publish."""

from collections.abc import Iterator
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys import reminders, scopes
from apikeys.admin.display import scope_labels
from apikeys.admin.key_pages import Edit, Issue, Revoke, Rotate
from apikeys.admin.keys import KeyAdmin, StatusFilter, UseFilter
from apikeys.admin.ownership import OwnedChange
from apikeys.keys import approve_key
from apikeys.models import ApiKey, Application
from tenants.admin.access import AdminRequest
from tenants.admin.dashboard import Attention, Panel
from tenants.admin.display import day_of
from tenants.admin.pages import Page
from tenants.admin.sites import operator_site


def _publishing(keys: QuerySet[ApiKey]) -> QuerySet[ApiKey]:
    """Searches the list's text, since SQLite cannot look for an item in JSON."""
    holds_one = Q(pk__in=[])
    for name in scopes.publishing:
        holds_one |= Q(scopes__icontains=f'"{name}"')
    return keys.filter(holds_one, livemode=True)


class PublishingFilter(admin.SimpleListFilter):
    title = _("scopes")
    parameter_name = "may"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [("publish", _("Publishes live events"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[ApiKey]) -> QuerySet[ApiKey]:
        return _publishing(queryset) if self.value() else queryset


class IssueInAnyCity(Issue):
    intro = _("With a key, a vendor's software can do what you tick here, in its application's city only.")

    def without_application(self) -> HttpResponse:
        messages.info(self.request, _("No city has added an application yet."))
        return redirect(self.admin.list_url())

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        field = form.fields["application"]
        field.queryset = Application.objects.select_related("municipality").order_by("municipality__name", "name")
        field.label_from_instance = lambda one: f"{one.municipality}: {one}"
        return form


def _awaits_approval(key: ApiKey) -> bool:
    return key.status == ApiKey.Status.ACTIVE and bool(key.unapproved_scopes)


def _why_unapproved(key: ApiKey) -> str:
    text = _("%(city)s gave the key %(key)s of “%(application)s” a scope that only you may grant: %(scopes)s.")
    return text % {**_names_of(key), "scopes": scope_labels(key.unapproved_scopes)}


def _names_of(key: ApiKey) -> dict[str, object]:
    return {"city": key.municipality, "key": key, "application": key.application}


_approval_notice = Panel(
    "apikeys/note.html", lambda request, key: {"text": _awaits_approval(key) and _why_unapproved(key)}, 5
)


class Approve(OwnedChange):
    name = "approve"
    title = _("Approve key")
    intro = _("Other applications receive this key's events under your signature. If you do not trust it, revoke it.")
    success = _("The key is approved.")
    tone = "primary"
    notices: ClassVar[list[Panel]] = [_approval_notice]

    @classmethod
    def applies_to(cls, key: ApiKey) -> bool:
        return _awaits_approval(key)

    def shown_facts(self) -> dict[StrOrPromise, object]:
        return {_("scopes"): self.object.scopes}

    def perform(self, form: Any) -> None:
        approve_key(self.object, actor=self.request.actor)


@admin.register(ApiKey, site=operator_site)
class AllCitiesKeyAdmin(KeyAdmin):
    intro = _("The keys of all cities. Only you can let a live key publish events.")
    menu_group = _("Customers")
    menu_order = 14
    list_display = ["key", "municipality", "holder", "state", "last_used", "valid_until"]
    list_filter = ["municipality", PublishingFilter, StatusFilter, UseFilter, "livemode"]
    fields = ["municipality", *KeyAdmin.fields]
    pages: ClassVar[list[type[Page]]] = [IssueInAnyCity, Approve, Edit, Rotate, Revoke]
    notices: ClassVar[list[Panel]] = [*KeyAdmin.notices, _approval_notice]


def _url_of(key: ApiKey) -> str:
    return reverse("operator:apikeys_apikey_change", args=[key.pk])


def _unapproved_keys(request: AdminRequest) -> Iterator[Attention]:
    keys = _publishing(ApiKey.objects.filter(ApiKey.valid())).select_related("application", "municipality")
    for key in keys.order_by("created_at"):
        if key.unapproved_scopes:
            yield Attention(_why_unapproved(key), _url_of(key), _("Approve or revoke"), urgent=True)


def _expiring_keys(request: AdminRequest) -> Iterator[Attention]:
    """Those that the cities cannot rotate themselves."""
    keys = _publishing(reminders.expiring_keys()).select_related("application", "municipality")
    for key in keys.exclude(successors__in=ApiKey.objects.filter(ApiKey.valid())).order_by("expires_at"):
        text = _("The key %(key)s of “%(application)s” in %(city)s expires on %(day)s, and only you can rotate it.")
        yield Attention(text % {**_names_of(key), "day": day_of(key.expires_at)}, _url_of(key), _("View"))


operator_site.dashboard.attention += [_unapproved_keys, _expiring_keys]
