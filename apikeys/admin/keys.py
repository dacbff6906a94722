"""The list of keys and a key's page. Higher apps add to `KeyAdmin.pages` and `notices`."""

import re
from datetime import timedelta
from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import F, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys import scopes
from apikeys.admin import display
from apikeys.admin.dashboard import UNUSED_AFTER
from apikeys.admin.export import Export
from apikeys.admin.key_pages import Diagnose, Edit, Issue, Revoke, Rotate
from apikeys.admin.ownership import OPERATOR_ROTATES, locked_notice, may_change, may_rotate
from apikeys.models import ApiKey, Key
from apikeys.rotation import rotated_from
from tenants.admin.access import AdminRequest
from tenants.admin.base import CityModelAdmin
from tenants.admin.dashboard import Panel
from tenants.admin.display import exact_time, link, relative_time, with_help
from tenants.admin.pages import Page
from tenants.admin.sites import city_site


class StatusFilter(admin.SimpleListFilter):
    title = _("status")
    parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return ApiKey.Status.choices

    def queryset(self, request: HttpRequest, queryset: QuerySet[ApiKey]) -> QuerySet[ApiKey]:
        conditions: dict[str | None, Q] = {
            ApiKey.Status.ACTIVE: ApiKey.valid(),
            ApiKey.Status.EXPIRED: Q(revoked_at=None) & ~ApiKey.valid(),
            ApiKey.Status.REVOKED: ~Q(revoked_at=None),
        }
        return queryset.filter(conditions.get(self.value(), Q()))


class UseFilter(admin.SimpleListFilter):
    title = _("last used")
    parameter_name = "used"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [
            ("day", _("In the last 24 hours")),
            ("month", _("In the last 30 days")),
            ("long_ago", _("More than 90 days ago")),
            ("never", _("Never")),
        ]

    def queryset(self, request: HttpRequest, queryset: QuerySet[ApiKey]) -> QuerySet[ApiKey]:
        now = timezone.now()
        conditions: dict[str | None, Q] = {
            "day": Q(usage__last_used_at__gte=now - timedelta(days=1)),
            "month": Q(usage__last_used_at__gte=now - timedelta(days=30)),
            "long_ago": Q(usage__last_used_at__lt=now - UNUSED_AFTER),
            "never": Q(usage__last_used_at=None),
        }
        return queryset.filter(conditions.get(self.value(), Q()))


def _standing(request: AdminRequest, key: ApiKey) -> dict[str, Any]:
    return {
        "key": key,
        "refusal": display.why_refused(key),
        "refusal_elsewhere": display.why_refused_elsewhere(key),
        "lacks_agreement": scopes.any_personal(key.scopes) and not key.application.has_agreement,
        "may_change": may_change(request, key),
        "operator_rotates": may_change(request, key) and not may_rotate(request, key) and OPERATOR_ROTATES,
    }


def _rotation(request: AdminRequest, key: ApiKey) -> dict[str, Any]:
    """Shown on both keys' pages for as long as both are valid."""
    for old, new in ((key, key.successor), (key.predecessor, key)):
        if old and new and old.status == new.status == ApiKey.Status.ACTIVE:
            uses = {"old_use": display.last_use(old), "new_use": display.last_use(new)}
            return {"old": old, "new": new, "may_change": may_change(request, key), **uses}
    return {}


def _rotated_keys(request: AdminRequest, key: ApiKey) -> dict[str, Any]:
    """A thief can revoke the stolen key, which must not hide the keys that it has made."""
    keys = rotated_from(key) if key.revoked_at else []
    return {"rows": [(one, display.origin_of(request, one)) for one in keys]}


class KeyColumns:
    """Those that a city's key and an operator key share."""

    @admin.display(description=_("key"))
    def key(self, key: Key) -> str:
        return format_html("<code>{}</code>", key)

    @admin.display(description=_("valid until"), ordering="expires_at")
    def end(self, key: Key) -> StrOrPromise:
        return exact_time(key.expires_at) if key.expires_at else _("no end date")

    @admin.display(description=_("issued"))
    def issued(self, key: Key) -> str:
        return _when_and_who(key.created_at, key.created_by)

    @admin.display(description=_("revoked"))
    def revoked(self, key: Key) -> str:
        return _when_and_who(key.revoked_at, key.revoked_by)


def _when_and_who(moment: Any, who: str) -> str:
    return format_html('{} <span class="quiet">{}</span>', exact_time(moment), who)


@admin.register(ApiKey, site=city_site)
class KeyAdmin(KeyColumns, CityModelAdmin[ApiKey]):
    intro = _("A key lets an application use the API. Keys are revoked, never deleted, so the history stays complete.")
    empty_text = _("No key has been issued yet.")
    menu_order = 11
    list_display = ["key", "holder", "state", "last_used", "valid_until"]
    list_filter = [StatusFilter, UseFilter, "livemode", "application"]
    search_fields = ["id", "application__name"]
    search_help_text = _("Key id or application")
    ordering = [F("revoked_at").desc(nulls_first=True), "-created_at"]
    fields = ["application", "state", "livemode", "granted", "last_used", "end", "issued"]
    application_field = "application"
    integrator_fields = [
        *("key", "holder", "state", "last_used", "valid_until", StatusFilter, UseFilter, "livemode", "id"),
        *("granted", "end", "networks", "replaces", "replaced_by"),
    ]
    pages: ClassVar[list[type[Page]]] = [Issue, Diagnose, Export, Edit, Rotate, Revoke]
    notices: ClassVar[list[Panel]] = [
        locked_notice,
        Panel("apikeys/key_standing.html", _standing, 10, for_integrators=True),
        Panel("apikeys/rotation.html", _rotation, 20, for_integrators=True),
        Panel("apikeys/rotated_keys.html", _rotated_keys, 20, for_integrators=True),
    ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiKey]:
        return super().get_queryset(request).select_related("application", "usage", "municipality__plan")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[ApiKey], search_term: str) -> Any:
        """People paste the id with its prefix."""
        found = re.search(r"_([0-9a-f]{16})", search_term)
        search_term = found[1] if found else search_term[: self.longest_search]
        return super().get_search_results(request, self.worth_searching(queryset, search_term), search_term)

    def worth_searching(self, keys: QuerySet[ApiKey], search_term: str) -> QuerySet[ApiKey]:
        return keys

    def get_fieldsets(self, request: HttpRequest, obj: ApiKey | None = None) -> Any:
        [(title, part)] = super().get_fieldsets(request, obj)
        occasional = {
            "networks": obj and obj.allowed_networks,
            "replaces": obj and obj.predecessor_id,
            "replaced_by": obj and obj.successors.exists(),
            "revoked": obj and obj.revoked_at,
            "revocation_reason": obj and obj.revoked_at,
        }
        more = self.permitted(request, (name for name, shown in occasional.items() if shown))
        return [(title, {"fields": [*part["fields"], *more]})]

    @admin.display(description=_("status"))
    def state(self, key: ApiKey) -> str:
        return display.key_status(key)

    @admin.display(description=_("application and scopes"), ordering="application__name")
    def holder(self, key: ApiKey) -> str:
        return with_help(key.application, display.scope_labels(key.scopes))

    @admin.display(description=_("scopes"))
    def granted(self, key: ApiKey) -> str:
        return display.scopes_of(key)

    @admin.display(description=_("allowed networks"))
    def networks(self, key: ApiKey) -> str:
        return ", ".join(key.allowed_networks)

    @admin.display(description=_("last used"), ordering=F("usage__last_used_at").asc(nulls_first=True))
    def last_used(self, key: ApiKey) -> StrOrPromise:
        return display.last_use(key)

    @admin.display(description=_("expires"), ordering=F("expires_at").asc(nulls_last=True))
    def valid_until(self, key: ApiKey) -> StrOrPromise:
        return relative_time(None if key.revoked_at else key.expires_at)

    @admin.display(description=_("successor of"))
    def replaces(self, key: Any) -> str:
        return link(key.predecessor)

    @admin.display(description=_("successor"))
    def replaced_by(self, key: ApiKey) -> str:
        return format_html_join(", ", "{}", ([link(one)] for one in key.successors.order_by("created_at")))
