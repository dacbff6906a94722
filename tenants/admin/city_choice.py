"""Choosing one of what may be thousands of cities. A page offers a few, and a search finds the others."""

from collections import Counter
from copy import copy
from typing import Any

from django.contrib.admin import RelatedFieldListFilter
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.http import HttpRequest

from tenants.models import Municipality

OFFERED = 30
SEARCH = "city_search"


class CityChoice:
    """The first cities by name that match the request's search. `tenants/city_search.html` shows its field."""

    def __init__(self, request: HttpRequest) -> None:
        self.search = request.GET.get(SEARCH, "").strip()[:200]
        cities = Municipality.objects.all()
        if self.search:
            cities = cities.filter(Q(name__icontains=self.search) | Q(slug__icontains=self.search))
        found = list(cities[: OFFERED + 1])
        self.has_more, found = len(found) > OFFERED, found[:OFFERED]
        if self.has_more and self.search:  # or a short name such as "Au" could be lost among those that contain it
            found = list(dict.fromkeys([*Municipality.objects.filter(slug=self.search), *found]))
        namesakes = Counter(city.name for city in found)
        self.names = {city.pk: f"{city} ({city.slug})" if namesakes[city.name] > 1 else city.name for city in found}

    @property
    def needs_search(self) -> bool:
        return self.has_more or bool(self.search)


class CityFilter(RelatedFieldListFilter):
    """For a list on the operator site: `list_filter = [CITY_FILTER]`."""

    template = "tenants/city_filter.html"

    def __init__(self, field: Any, request: HttpRequest, params: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        self.cities = CityChoice(request)
        params.pop(SEARCH, None)  # it narrows the choice, and not the list
        super().__init__(field, request, params, *args, **kwargs)

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        try:
            chosen = dict(Municipality.objects.filter(pk__in=self.lookup_val or ()).values_list("pk", "name"))
        except ValidationError:  # the list itself refuses it
            chosen = {}
        return list((chosen | self.cities.names).items())

    def has_output(self) -> bool:
        return self.cities.needs_search or super().has_output()

    def choices(self, changelist: Any) -> Any:
        self.other_parameters = {name: value for name, value in changelist.params.items() if name != SEARCH}
        unsearched = copy(changelist)  # a choice ends the search
        unsearched.filter_params = {name: value for name, value in changelist.filter_params.items() if name != SEARCH}
        return super().choices(unsearched)


CITY_FILTER = ("municipality", CityFilter)
