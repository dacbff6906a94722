"""List pages that cost the same at any size and filter only by what they offer."""

from datetime import timedelta
from typing import Any

from django.contrib.admin import SimpleListFilter
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import PAGE_VAR, ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants.ids import first_id_at

LAST_PAGE = 2000
BEFORE = "id__lt"


class UncountedList(ChangeList):
    model_admin: Any

    def get_filters(self, request: HttpRequest) -> Any:
        """Django would filter by any field in the query string, and so let a viewer guess a hidden value."""
        specs, has_filters, unclaimed, may_have_duplicates, is_filtered = super().get_filters(request)
        if unclaimed.keys() - set(self.model_admin.permitted(request, self.model_admin.link_filters)):
            raise IncorrectLookupParameters
        return specs, has_filters, unclaimed, may_have_duplicates, is_filtered or bool(unclaimed)

    def get_queryset(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        """Also what bulk actions get."""
        return self.model_admin.confine(request, super().get_queryset(request, *args, **kwargs))

    def get_results(self, request: HttpRequest) -> None:
        """One row more than a page holds tells whether there is a next page."""
        if not 1 <= self.page_num <= LAST_PAGE:
            raise IncorrectLookupParameters
        start = (self.page_num - 1) * self.list_per_page
        rows = list(self.queryset[start : start + self.list_per_page + 1])
        self.result_list = rows[: self.list_per_page]
        self.result_count = len(self.result_list)
        self.previous_url = self.page_num > 1 and self.get_query_string({PAGE_VAR: self.page_num - 1})
        has_more = len(rows) > self.list_per_page
        self.is_cut_off = has_more and self.page_num == LAST_PAGE
        self.next_url = has_more and not self.is_cut_off and self.get_query_string({PAGE_VAR: self.page_num + 1})


class PeriodFilter(SimpleListFilter):
    """For a model whose id sorts by time, so that the list's own index serves the filter too."""

    title = _("period")
    parameter_name = "days"
    periods = {"1": _("Last 24 hours"), "7": _("Last 7 days"), "30": _("Last 30 days"), "365": _("Last 12 months")}

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(days, str(label)) for days, label in self.periods.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        days = self.value() or ""
        if days not in self.periods:
            return queryset
        return queryset.filter(pk__gte=first_id_at(timezone.now() - timedelta(days=int(days))))
