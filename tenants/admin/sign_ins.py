"""The pages of the record of sign-ins."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from tenants.admin.base import CityModelAdmin
from tenants.admin.city_choice import CITY_FILTER
from tenants.admin.display import badge, exact_time, with_help
from tenants.admin.exports import ExportLog
from tenants.admin.lists import PeriodFilter
from tenants.admin.sites import city_site, operator_site
from tenants.ids import parse_public_id
from tenants.models import SignInEntry


class ExportSignIns(ExportLog):
    title = _("Export sign-ins")
    filename = "sign-ins"
    header = [_("what"), _("action name"), _("person"), _("method of signing in"), _("IP address"), _("reason")]

    def cells(self, entry: SignInEntry) -> Sequence[object]:
        how = entry.get_method_display(), entry.address, entry.get_reason_display()
        return [entry.get_event_display(), entry.action, entry.person, *how]


@admin.register(SignInEntry, site=city_site)
class SignInAdmin(CityModelAdmin[SignInEntry]):
    administrators_only = True
    menu_order = 93
    has_history = False
    list_display = ["time", "what", "who", "method", "address"]
    list_filter = ["event", "method", PeriodFilter]
    search_fields = ["person", "address__contains"]
    search_help_text = _("Person or IP address")
    ordering = ["-id"]
    sortable_by = ()
    pages = [ExportSignIns]

    @property
    def intro(self) -> str:  # type: ignore[override]
        text = _("Sign-ins, failed attempts, and changes to passwords and second steps. Kept for %(days)d days.")
        return text % {"days": settings.STADTTOR_SIGN_IN_RETENTION_DAYS}

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[SignInEntry], search_term: str) -> Any:
        if from_the_log := parse_public_id("sgn", search_term.strip()):
            return queryset.filter(pk=from_the_log), False
        # Addresses are stored in lower case, so the database need not convert each. SQLite can equate only A to Z.
        return super().get_search_results(request, queryset, search_term.encode().lower().decode())

    @admin.display(description=_("time"))
    def time(self, entry: SignInEntry) -> str:
        return exact_time(entry.created_at)

    @admin.display(description=_("what"))
    def what(self, entry: SignInEntry) -> str:
        is_refusal = entry.event in (entry.Event.FAILED, entry.Event.LOCKED_OUT)
        text = badge(str(entry), "bad") if is_refusal else str(entry)
        return with_help(text, entry.get_reason_display()) if entry.reason else text

    @admin.display(description=_("person"))
    def who(self, entry: SignInEntry) -> str:
        return entry.person or str(_("(unknown)"))


@admin.register(SignInEntry, site=operator_site)
class OperatorSignInAdmin(SignInAdmin):
    menu_group = _("Operations")
    list_display = ["time", "municipality", "what", "who", "method", "address"]
    list_filter = [CITY_FILTER, *SignInAdmin.list_filter]
    list_select_related = ["municipality"]
