"""The OpenAPI document."""

from datetime import date
from functools import lru_cache
from typing import Any

from django.conf import settings
from drf_spectacular.generators import EndpointEnumerator, SchemaGenerator

from apikeys import payloads, scopes
from project import __version__
from project.reference.conventions import shared_components
from project.reference.events import describe_feed_events, describe_webhooks
from project.reference.routes import RouteSchema

_INTRODUCTION = """\
Send your key as `Authorization: Bearer <key>`. It decides the city, the mode (live or test) and what you may do.
To try it here, choose **Authorize** and call `GET /me`. Calls from this page are real.
The examples hold sample data; put in your city's, and the ids that you get back.

Times are RFC 3339. Lists take `limit` and `cursor`. Every POST honours `Idempotency-Key`.

| Scope | Grants |
|---|---|
"""


class _Routes(EndpointEnumerator):
    def get_allowed_methods(self, callback: Any) -> list[str]:
        """drf-spectacular gives them in a set's order, which differs from one start to the next."""
        return sorted(super().get_allowed_methods(callback), key=["POST", "GET", "PUT", "PATCH", "DELETE"].index)


class _Generator(SchemaGenerator):
    endpoint_inspector_cls = _Routes
    route_schema: type[RouteSchema]

    def create_view(self, callback: Any, method: str, request: Any = None) -> Any:
        view = super().create_view(callback, method, request)
        self._set_schema_to_view(view, type("Schema", (view.schema.__class__, self.route_schema), {})())
        return view


def describe_routes(urlconf: str, route_schema: type[RouteSchema]) -> dict[str, Any]:
    generator = _Generator(urlconf=urlconf)
    generator.route_schema = route_schema
    document: dict[str, Any] = generator.get_schema(public=True)
    for kind, components in shared_components().items():
        document["components"].setdefault(kind, {}).update(components)
    return document


def _sender_addresses() -> str:
    named = ", ".join(f"`{address}`" for address in settings.STADTTOR_SENDER_ADDRESSES)
    return named and f"\nFor your firewall: webhooks come from {named}.\n"


@lru_cache(maxsize=1)
def openapi_json(_today: date) -> bytes:
    """Built anew each day, since the examples book a ride in the near future."""
    document = describe_routes("project.api", RouteSchema)
    schemas = document["components"]["schemas"]
    schemas.update(describe_feed_events(schemas["Event"]))
    grants = "".join(f"| `{name}` | {scope.description} |\n" for name, scope in sorted(scopes.registry.items()))
    document["info"] = {
        "title": f"{settings.STADTTOR_TITLE} API",
        "version": __version__,
        "description": _INTRODUCTION + grants + _sender_addresses(),
        "x-brand": settings.STADTTOR_BRAND,
        "x-default-profile": settings.STADTTOR_DEFAULT_PROFILE,
    }
    return payloads.encode({**document, "servers": [{"url": "/api/v1"}], "webhooks": describe_webhooks()})
