"""Finds every admin page and API route from the sites and the router, so that a new one is tested unasked."""

import itertools
import re
from typing import NamedTuple

from django.contrib.admin import autodiscover
from django.urls import get_resolver

from tenants.context import all_cities, city_context
from tenants.isolation.policies import tenant_models
from tenants.models import Authenticator, User

ROWS_PER_MODEL = 12


class AdminPage(NamedTuple):
    url: str
    name: str
    admin: object = None
    row: object = None


def rows_of(model, city):
    with city_context(city):
        return list(model.objects.order_by("pk")[:ROWS_PER_MODEL])


def admin_pages(site, city):
    """Every address of the site, with each of that city's rows where it takes one. The addresses name no city."""
    autodiscover()
    for pattern in site.get_urls():
        if getattr(pattern, "name", None) not in (None, "login", "logout"):
            yield AdminPage(f"/{site.name}/{pattern.pattern}", pattern.name)
    for model, admin in site._registry.items():
        for pattern in admin.get_urls():
            name = pattern.name.removeprefix(f"{model._meta.app_label}_{model._meta.model_name}_")
            for row in rows_of(model, city) if pattern.pattern.converters else [None]:
                yield AdminPage(admin.url(name, row), name, admin, row)


def contents(city):
    """All that is stored about a city and its people, to compare before and after."""
    with city_context(city):
        tables = {model._meta.label: list(model.objects.order_by("pk").values()) for model in tenant_models()}
    with all_cities():
        people = User.objects.filter(memberships__municipality=city).order_by("pk")
        apps = Authenticator.objects.filter(user__in=people).order_by("pk")
        return {**tables, "people": list(people.values()), "authenticators": list(apps.values())}


class ApiRoute(NamedTuple):
    template: str
    parameters: list[str]
    view: object

    @property
    def methods(self):
        return [method.upper() for method in getattr(self.view, "actions", ["get"]) if method != "head"]

    @property
    def names(self):
        """What a query or a body could name."""
        viewset = getattr(self.view, "cls", None)
        found = {"after", "cursor", "endpoint", "id", "municipality", "municipality_id"}
        for action in getattr(self.view, "actions", {}).values():
            for holder in (viewset, getattr(viewset, action)):
                for value in vars(holder).values():
                    for candidate in (value, *getattr(value, "__dict__", {}).values()):
                        found.update(getattr(candidate, "_declared_fields", ()))
        return sorted(found)

    def path(self, *ids):
        return (self.template % dict(zip(self.parameters, ids, strict=True))).lstrip("/")


def api_routes(urlconf="project.api"):
    """Those with fewer ids first."""
    routes = [
        ApiRoute(template, parameters, view)
        for view, entries in get_resolver(urlconf).reverse_dict.lists()
        if callable(view)
        for possibilities, *_rest in entries
        for template, parameters in possibilities
    ]
    return sorted(routes, key=lambda route: (len(route.parameters), route.template))


def api_ids(api):
    """The ids that a key comes across, by the first part of the path that gave them."""
    ids = {}
    for route in api_routes():
        for path in api_paths(route, ids) if "GET" in route.methods and len(route.parameters) < 2 else ():
            found = re.findall(r'"id": ?"([^"]+)"', api.get(path).getvalue().decode(errors="replace"))
            ids.setdefault(_resource(route), set()).update(found[:4])
    return ids


def api_paths(route, ids):
    choices = sorted(ids.get(_resource(route), ()))
    return [route.path(*chosen) for chosen in itertools.product(choices, repeat=len(route.parameters))]


def _resource(route):
    return route.template.lstrip("/").split("/")[0]
