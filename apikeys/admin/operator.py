"""The keys of all cities on the operator site, where the operator grants and reviews the right to publish."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys import approvals, reminders, scopes
from apikeys.admin.display import scope_labels
from apikeys.admin.key_pages import Edit, Issue, Revoke, Rotate
from apikeys.admin.keys import KeyAdmin, StatusFilter, UseFilter
from apikeys.admin.ownership import OwnedChange
from apikeys.keys import approve_key
from apikeys.models import ApiKey, Application
from tenants.admin import search
from tenants.admin.access import AdminRequest
from tenants.admin.city_choice import CITY_FILTER, CityChoice
from tenants.admin.dashboard import Attention, Panel
from tenants.admin.display import day_of
from tenants.admin.pages import Page
from tenants.admin.sites import operator_site
from tenants.admin.widgets import LongSelect

_KEYS_SHOWN = 20


def _publishing(keys: QuerySet[ApiKey]) -> QuerySet[ApiKey]:
    return keys.filter(approvals.lists_any("scopes", scopes.publishing), livemode=True)


class PublishingFilter(admin.SimpleListFilter):
    title = _("scopes")
    parameter_name = "may"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [("publish", _("Publishes live events"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[ApiKey]) -> QuerySet[ApiKey]:
        return _publishing(queryset) if self.value() else queryset


class IssueInAnyCity(Issue):
    intro = _("With a key, a vendor's software can do what you tick here, in its application's city only.")
    template_name = "apikeys/issue_in_any_city.html"

    @cached_property
    def cities(self) -> CityChoice:
        return CityChoice(self.request)

    def without_application(self) -> HttpResponse:
        messages.info(self.request, _("No city has added an application yet."))
        return redirect(self.admin.list_url())

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        field = form.fields["application"]
        field.queryset = Application.objects.select_related("municipality").order_by("municipality__name", "name")
        # Any application is accepted, but only a few cities' are listed, and the one that is already chosen.
        listed = Q(municipality__in=self.cities.names)
        with suppress(ValidationError):
            listed |= Q(pk=Application._meta.pk.to_python(form["application"].value()))
        choices = [
            (one.pk, f"{self.cities.names.get(one.municipality_id, one.municipality)}: {one}")
            for one in field.queryset.filter(listed)
        ]
        field.widget = LongSelect(choices=[("", field.empty_label), *choices])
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
    list_filter = [CITY_FILTER, PublishingFilter, StatusFilter, UseFilter, "livemode"]
    fields = ["municipality", *KeyAdmin.fields]
    pages: ClassVar[list[type[Page]]] = [IssueInAnyCity, Approve, Edit, Rotate, Revoke]
    notices: ClassVar[list[Panel]] = [*KeyAdmin.notices, _approval_notice]
    list_select_related = ()
    # Revoked keys do not come last, since SQLite would prefer an index for that order to a city's own.
    ordering = ["-created_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        """Without joins, which a filtered list would make for all cities' keys before it picks one page of them."""
        keys = super().get_queryset(request).select_related(None)
        return keys.prefetch_related("application", "usage", "municipality__plan")

    def worth_searching(self, keys: QuerySet[ApiKey], search_term: str) -> QuerySet[ApiKey]:
        """An id is 16 hexadecimal digits, so only a shorter run of those has to be looked for in every id."""
        if not (word := search.longest_word(search_term)):
            return keys
        by_name = search.among("application", Application.objects.filter(name__icontains=word))
        by_id: Q | None = Q(pk=word.lower())
        if re.fullmatch("[0-9a-fA-F]{1,15}", word):
            by_id = search.among("pk", ApiKey.objects.filter(pk__contains=word.lower()))
        return keys.filter(by_name | by_id) if by_name and by_id else keys


def _url_of(key: ApiKey) -> str:
    return reverse("operator:apikeys_apikey_change", args=[key.pk])


def _first_of(keys: QuerySet[ApiKey], item: Callable[[ApiKey], Attention], more: StrOrPromise) -> Iterator[Attention]:
    found = list(keys.select_related("application", "municipality")[: _KEYS_SHOWN + 1])
    yield from map(item, found[:_KEYS_SHOWN])
    if len(found) > _KEYS_SHOWN:
        url = f"{reverse('operator:apikeys_apikey_changelist')}?may=publish&status=active"
        yield item(found[-1])._replace(text=more, url=url, link_text=_("View"))


def _unapproved_keys(request: AdminRequest) -> Iterator[Attention]:
    def item(key: ApiKey) -> Attention:
        return Attention(_why_unapproved(key), _url_of(key), _("Approve or revoke"), urgent=True)

    more = _("Further keys wait for your approval. They appear here once you have dealt with these.")
    return _first_of(approvals.awaiting_approval().order_by("created_at"), item, more)


def _expiring_keys(request: AdminRequest) -> Iterator[Attention]:
    """Those that the cities cannot rotate themselves."""

    def item(key: ApiKey) -> Attention:
        text = _("The key %(key)s of “%(application)s” in %(city)s expires on %(day)s, and only you can rotate it.")
        return Attention(text % {**_names_of(key), "day": day_of(key.expires_at)}, _url_of(key), _("View"))

    keys = _publishing(reminders.expiring_keys()).filter(~reminders.has_valid_successor())
    more = _("Further keys that only you can rotate expire soon. They appear here once you have dealt with these.")
    return _first_of(keys.order_by("expires_at"), item, more)


operator_site.dashboard.attention += [_unapproved_keys, _expiring_keys]
