"""The city site's addresses, `/admin/city/<slug>/…`.

The address says whose page it is, so that two tabs cannot disturb each other. URL names take no city argument:
`reverse("admin:…")` adds the city that the code runs in.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from django.urls import URLPattern, URLResolver
from django.urls.resolvers import RoutePattern

from tenants.context import city_context
from tenants.isolation import default_city
from tenants.models import Municipality

_ADDRESS = re.compile(r"/admin/(?:city/([^/]+)/)?(.*)", re.DOTALL)

_addressed: ContextVar[Municipality | None] = ContextVar("addressed", default=None)


class Address(NamedTuple):
    slug: str | None
    page: str = ""

    def __str__(self) -> str:
        return f"/admin/city/{self.slug}/{self.page}" if self.slug else f"/admin/{self.page}"


def parse_address(path: str) -> Address | None:
    """None for a path outside the city site."""
    found = _ADDRESS.match(path)
    return Address(*found.groups()) if found else None


@contextmanager
def addressing(city: Municipality) -> Iterator[None]:
    """The city's context, in which building an address needs no query."""
    token = _addressed.set(city)
    try:
        with city_context(city):
            yield
    finally:
        _addressed.reset(token)


class CityResolver(URLResolver):
    """Django reverses a namespace through its own resolver only if its pattern is empty, hence the two classes."""

    def __init__(self, patterns: Sequence[URLPattern | URLResolver], namespace: str) -> None:
        super().__init__(_AnyCity(""), patterns, app_name="admin", namespace=namespace)

    def _reverse_with_prefix(self, lookup_view: Any, _prefix: str, *args: Any, **kwargs: Any) -> str:
        prefix = f"{_prefix.rstrip('/')}{Address(_present_slug())}"
        return str(super()._reverse_with_prefix(lookup_view, prefix, *args, **kwargs))  # type: ignore[misc]


class _AnyCity(RoutePattern):
    def match(self, path: str) -> tuple[str, tuple[Any, ...], dict[str, Any]] | None:
        address = parse_address(f"/{path}")
        return (address.page, (), {}) if address else None


def _present_slug() -> str | None:
    city_id, addressed = default_city(), _addressed.get()
    if addressed and addressed.id == city_id:
        return addressed.slug
    return Municipality.objects.values_list("slug", flat=True).first() if city_id else None
