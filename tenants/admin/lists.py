"""List pages that cost the same at any size and filter only by what they offer."""

from typing import Any

from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import PAGE_VAR, ChangeList
from django.http import HttpRequest

LAST_PAGE = 2000


class UncountedList(ChangeList):
    model_admin: Any

    def get_filters(self, request: HttpRequest) -> Any:
        """Django would filter by any field in the query string, and so let a viewer guess a hidden value."""
        specs, has_filters, unclaimed, may_have_duplicates, is_filtered = super().get_filters(request)
        if unclaimed.keys() - set(self.model_admin.link_filters):
            raise IncorrectLookupParameters
        return specs, has_filters, unclaimed, may_have_duplicates, is_filtered or bool(unclaimed)

    def get_results(self, request: HttpRequest) -> None:
        """One row more than a page holds tells whether there is a next page."""
        if not 1 <= self.page_num <= LAST_PAGE:
            raise IncorrectLookupParameters
        start = (self.page_num - 1) * self.list_per_page
        rows = list(self.queryset[start : start + self.list_per_page + 1])
        self.result_list = rows[: self.list_per_page]
        self.result_count = len(self.result_list)
        self.previous_url = self.page_num > 1 and self.get_query_string({PAGE_VAR: self.page_num - 1})
        self.next_url = len(rows) > self.list_per_page and self.get_query_string({PAGE_VAR: self.page_num + 1})
