"""The delivery log's filters and paging. Each page costs the same, however many deliveries there are."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from tenants.admin.integrators import is_integrator, own_application
from tenants.admin.lists import BEFORE, PeriodFilter, UncountedList
from tenants.admin.products import sold_here
from tenants.ids import time_of
from webhooks.admin.delivery_display import for_listing, with_expected_attempt
from webhooks.admin.holdups import no_worker
from webhooks.deliveries.log import matching
from webhooks.events import catalog
from webhooks.models import Delivery, Endpoint, Event


def _endpoints_of(request: HttpRequest) -> QuerySet[Endpoint]:
    endpoints = Endpoint.existing().order_by("id")
    return endpoints.filter(application=own_application(request)) if is_integrator(request) else endpoints


class EndpointFilter(admin.SimpleListFilter):
    title = _("endpoint")
    parameter_name = "endpoint"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(str(one.id), str(one)) for one in _endpoints_of(request).only("url", "kind", "description")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> QuerySet[Delivery]:
        if self.value() and self.value() not in dict(self.lookup_choices):
            raise IncorrectLookupParameters
        self.chosen = UUID(self.value()) if self.value() else None
        return queryset.filter(endpoint=self.chosen) if self.chosen else queryset


class TypeFilter(admin.SimpleListFilter):
    title = _("event type")
    parameter_name = "type"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        names = [known.name for known in catalog.webhook_types(sold_here())]
        return [(name, name) for name in [*names, catalog.TEST_TYPE]]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> QuerySet[Delivery]:
        return queryset  # no index serves it, so `DeliveryList` applies it


class DeliveryList(UncountedList):
    """Pages by id, newest first. An offset would have to walk past all that is newer."""

    def get_query_string(self, new_params: Any = None, remove: Any = None) -> str:
        return super().get_query_string({BEFORE: None, **(new_params or {})}, remove)

    def get_results(self, request: HttpRequest) -> None:
        size = self.list_per_page
        is_search = self.query.strip()  # by id, so it finds few
        deliveries, last_searched = (self._found(), None) if is_search else self._browse(request, size + 1)
        rows = with_expected_attempt(for_listing(deliveries))
        self.no_worker = no_worker()
        self.result_list = rows[:size]
        self.result_count = len(self.result_list)
        older_than = rows[size - 1].id if len(rows) > size else last_searched
        self.searched_back_to = len(rows) <= size and last_searched and time_of(last_searched)
        self.older_url = older_than and self.get_query_string({BEFORE: older_than})
        self.newest_url = BEFORE in request.GET and self.get_query_string()

    def _found(self) -> QuerySet[Delivery]:
        wanted = next(spec for spec in self.filter_specs if isinstance(spec, TypeFilter)).value()
        found: QuerySet[Delivery] = self.queryset
        return found.filter(Exists(Event.objects.filter(id=OuterRef("event"), type=wanted))) if wanted else found

    def _browse(self, request: HttpRequest, count: int) -> tuple[QuerySet[Delivery], UUID | None]:
        """Up to `count` matches, and where looking for a type stopped if it did not reach the end."""
        filters: dict[type, Any] = {type(spec): spec for spec in self.filter_specs}
        endpoints = filters[EndpointFilter].chosen if EndpointFilter in filters else None
        if not endpoints and is_integrator(request):
            endpoints = list(_endpoints_of(request).values_list("id", flat=True))
        ids, last_searched = matching(
            count,
            endpoints,
            self.opts.pk.to_python(request.GET.get(BEFORE)),
            status=request.GET.get("status__exact", ""),
            event=filters[TypeFilter].value() or "",
            with_checks=True,
        )
        in_period = filters[PeriodFilter].queryset(request, Delivery.objects.all())
        goes_on = last_searched and in_period.filter(id=last_searched).exists()
        return in_period.filter(id__in=ids), last_searched if goes_on else None
