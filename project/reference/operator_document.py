"""The operator API's OpenAPI document."""

from functools import cache

from django.conf import settings

from apikeys import payloads
from apikeys.operator.views import InCityViewSet
from project import __version__
from project.reference.conventions import MEANINGS, SECURITY_SCHEME
from project.reference.document import describe_routes
from project.reference.operator_examples import EXAMPLES, PATH_EXAMPLES
from project.reference.routes import RouteSchema

_INTRODUCTION = """\
For the backend of whoever runs this installation. Send a key from `stadttor issueoperatorkey` as
`Authorization: Bearer <key>`. To try it here, choose **Authorize** and call `GET /cities`.
Calls from this page are real.

Times are RFC 3339. Lists take `limit` and `cursor`. Every POST honours `Idempotency-Key`. There is no rate limit.

| Scope | Grants |
|---|---|
| `manage` | Plans, cities and everything in them, and the audit log |
| `publish` | `POST /events` |
"""


class _OperatorRouteSchema(RouteSchema):
    examples = EXAMPLES
    response_headers = ("X-Request-Id", "Idempotent-Replayed")
    meanings = {
        **MEANINGS,
        "UNAUTHENTICATED": "The operator key is missing, wrong, revoked or expired.",
        "NOT_FOUND": "There is no such city or object.",
    }

    def get_tags(self) -> list[str]:
        """Most paths begin with the city, so the part after it names the subject."""
        parts = self.path.split("/")
        return [parts[3] if isinstance(self.view, InCityViewSet) else parts[1]]

    def _resolve_path_parameters(self, variables: list[str]) -> list[dict[str, object]]:
        return [one | PATH_EXAMPLES.get(one["name"], {}) for one in super()._resolve_path_parameters(variables)]

    def _error_codes(self) -> list[str]:
        codes = {*super()._error_codes(), *(["NOT_FOUND"] if isinstance(self.view, InCityViewSet) else [])}
        return sorted(codes - {"RATE_LIMITED"})


@cache
def operator_openapi_json() -> bytes:
    document = describe_routes("project.operator_api.urls", _OperatorRouteSchema)
    components = document["components"]
    components["securitySchemes"][SECURITY_SCHEME]["description"] = "The whole operator key."
    components["headers"] = {name: components["headers"][name] for name in _OperatorRouteSchema.response_headers}
    title = f"{settings.STADTTOR_TITLE} operator API"
    document["info"] = {"title": title, "version": __version__, "description": _INTRODUCTION}
    return payloads.encode({**document, "servers": [{"url": "/api/operator/v1"}]})
