"""The delivery log's filters and paging. Each page costs the same, however many deliveries there are."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from tenants.admin.lists import UncountedList
from tenants.ids import time_of
from webhooks import catalog
from webhooks.admin.display import for_listing
from webhooks.models import Delivery, Endpoint, Event

BEFORE = "id__lt"
SEARCHED_PER_PAGE = 5000
_TYPE = Subquery(Event.objects.filter(pk=OuterRef("event")).values("type"))


class EndpointFilter(admin.SimpleListFilter):
    title = _("endpoint")
    parameter_name = "endpoint"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(str(one.id), str(one)) for one in Endpoint.existing().only("url", "description").order_by("id")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> QuerySet[Delivery]:
        if not (chosen := self.value()):
            return queryset
        return queryset.filter(endpoint=UUID(chosen)) if chosen in dict(self.lookup_choices) else queryset.none()


class TypeFilter(admin.SimpleListFilter):
    title = _("event type")
    parameter_name = "type"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(name, name) for name in [*(known.name for known in catalog.webhook_types()), catalog.TEST_TYPE]]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> QuerySet[Delivery]:
        return queryset  # no index serves it, so `DeliveryList` applies it to one stretch at a time


class DeliveryList(UncountedList):
    """Pages by id, newest first. An offset would have to walk past all that is newer."""

    def get_query_string(self, new_params: Any = None, remove: Any = None) -> str:
        return super().get_query_string({BEFORE: None, **(new_params or {})}, remove)

    def get_results(self, request: HttpRequest) -> None:
        deliveries, size, last_searched = self.queryset, self.list_per_page, None
        if wanted := request.GET.get(TypeFilter.parameter_name):
            stretch = list(deliveries.values_list("id", _TYPE)[:SEARCHED_PER_PAGE])
            matching = [one for one, event_type in stretch if event_type == wanted]
            deliveries = deliveries.filter(id__in=matching[: size + 1])
            last_searched = stretch[-1][0] if len(stretch) == SEARCHED_PER_PAGE else None
        rows = list(for_listing(deliveries)[: size + 1])
        self.result_list = rows[:size]
        self.result_count = len(self.result_list)
        older_than = rows[size - 1].id if len(rows) > size else last_searched
        self.searched_back_to = len(rows) <= size and last_searched and time_of(last_searched)
        self.older_url = older_than and self.get_query_string({BEFORE: older_than})
        self.newest_url = BEFORE in request.GET and self.get_query_string()
