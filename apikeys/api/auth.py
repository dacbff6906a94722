"""`auth`: another service asks whether a key may do something there."""

import json
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.request import Request

from apikeys.api.errors import ApiError
from apikeys.api.views import ANY_KEY, ApiViewSet
from apikeys.auth.authorization import Needs
from apikeys.models import ApiKey
from apikeys.scopes import complete, registry

_MODES = ("live", "test", "any")
_REFUSALS = (401, 403, 429)

_QUERY = [
    OpenApiParameter("scope", str, many=True, description="A scope that the key must have. Repeat it for several."),
    OpenApiParameter("mode", str, enum=_MODES, default="live", description="The mode that the key must have."),
]
_HEADERS = [
    OpenApiParameter(name, str, OpenApiParameter.HEADER, required=True, description=description, response=[204])
    for name, description in {
        "Stadttor-City": "The city's slug.",
        "Stadttor-City-Id": "The city's id.",
        "Stadttor-Application-Id": "The id of the key's application.",
        "Stadttor-Key-Id": "The key's public id.",
        "Stadttor-Mode": "`live` or `test`.",
        "Stadttor-Scopes": "The scopes that are in effect, separated by spaces.",
    }.items()
]


class AuthViewSet(ApiViewSet[ApiKey]):
    scopes = {"list": ANY_KEY}
    errors = {"list": ["WRONG_MODE", "INSUFFICIENT_SCOPE"]}
    pagination_class = None

    @property
    def _mode_of_key(self) -> str:
        return "live" if self.caller.livemode else "test"

    def needs(self) -> Needs:
        """What is wrong with the query is left to `list`, since on every route a 400 follows the key's refusals."""
        query = self.request.query_params
        wanted = query.get("mode", "live")
        if wanted in ("live", "test") and wanted != self._mode_of_key:
            raise ApiError("WRONG_MODE", f"This needs a {wanted} key, and this key is a {self._mode_of_key} key.")
        return Needs(all_of=registry.keys() & query.getlist("scope"))

    @extend_schema(parameters=[*_QUERY, *_HEADERS], responses={204: OpenApiResponse(description="The key may.")})
    def list(self, request: Request) -> HttpResponse:
        """Check a key for another service. This makes the checks of every other route, and counts as a use."""
        _check_query(request)
        caller = self.caller
        response = HttpResponse(
            status=204,
            headers={
                "Stadttor-City": caller.city_slug,
                "Stadttor-City-Id": caller.city_id,
                "Stadttor-Application-Id": caller.application_id,
                "Stadttor-Key-Id": caller.key_id,
                "Stadttor-Mode": self._mode_of_key,
                "Stadttor-Scopes": " ".join(caller.effective_scopes),
            },
        )
        del response["Content-Type"]
        return response

    def handle_exception(self, exc: Exception) -> Any:
        """A proxy that asks on a client's behalf sees only headers, so a refusal's body is also put into one."""
        response = super().handle_exception(exc)
        if response.status_code in _REFUSALS:
            response["Stadttor-Error"] = json.dumps(json.loads(response.content))  # in ASCII
        return response


def _check_query(request: Request) -> None:
    modes = request.query_params.getlist("mode")
    if len(modes) > 1 or (modes and modes[0] not in _MODES):
        raise ValidationError({"mode": f"Give one of: {', '.join(_MODES)}."})
    try:
        complete(request.query_params.getlist("scope"))
    except ValidationError as error:
        raise ValidationError({"scope": error.messages}) from None
