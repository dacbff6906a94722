"""Describes a route from what its view declares anyway: `scopes`, `errors`, `Post` and serializers."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent, is_list_serializer
from drf_spectacular.utils import OpenApiParameter

from apikeys.api.errors import STATUSES
from apikeys.api.fields import InputSerializer, ObjectField, PublicIdField
from apikeys.api.idempotency import MAX_KEY_LENGTH
from apikeys.api.posts import Post
from project.reference.conventions import HEADERS, MEANINGS, SECURITY_SCHEME, error_response, reference_to
from project.reference.examples import EXAMPLES, PARAMETERS, example_id

_IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    {"type": "string", "minLength": 1, "maxLength": MAX_KEY_LENGTH},
    OpenApiParameter.HEADER,
    description="Makes the request safe to repeat: for 24 hours, the same request gets the first result.",
)


def _put_default_into_words(field: dict[str, Any]) -> None:
    """openapi-typescript takes a field that has a `default` for one that is always there, even in a request."""
    if "default" in field and (default := field.pop("default")) is not None:
        field["description"] = f"{field.get('description', '')} Default: `{json.dumps(default)}`.".strip()


class RouteSchema(AutoSchema):
    view: Any
    examples: Mapping[str, dict[str, Any]] = EXAMPLES
    response_headers: Collection[str] = HEADERS
    meanings: Mapping[str, str] = MEANINGS

    @property
    def post(self) -> Post | None:
        return getattr(getattr(self.view, self.view.action), "post", None)

    @property
    def scopes(self) -> list[str]:
        return list(self.view.accepted_scopes())

    @property
    def verb(self) -> str:
        """To the router, a route such as `me` is a list, although it gives one thing."""
        action: str = self.view.action
        if action == "list" and self.view.pagination_class is None:
            return "retrieve"
        return {"partial_update": "update", "destroy": "delete"}.get(action, action)

    def get_operation_id(self) -> str:
        return f"{self.view.basename}_{self.verb}"

    def get_summary(self) -> str:
        return self.verb.replace("_", " ").capitalize()

    def get_description(self) -> str:
        scopes = " or ".join(f"`{scope}`" for scope in self.scopes)
        return f"{super().get_description()}\n\nScope: {scopes or 'any key'}.".strip()

    def get_auth(self) -> list[dict[str, Any]]:
        return [{SECURITY_SCHEME: [scope]} for scope in self.scopes] or [{SECURITY_SCHEME: []}]

    def get_override_parameters(self) -> list[Any]:
        return [_IDEMPOTENCY_KEY] if self.post else []

    def get_request_serializer(self) -> Any:
        if self.post:
            return None if self.post.takes is InputSerializer else self.post.takes
        return super().get_request_serializer()

    def get_response_serializers(self) -> Any:
        if not self.post:
            return super().get_response_serializers()
        gives = self.view.variant_of(self.post.gives)
        if not self.post.many:
            return {self.post.status: gives}
        item = self.resolve_serializer(gives, "response")
        schema = {"type": "object", "required": ["data"], "properties": {"data": {"type": "array", "items": item.ref}}}
        several = ResolvedComponent(f"{item.name}List", ResolvedComponent.SCHEMA, schema, f"{item.name}List")
        self.registry.register_on_missing(several)
        return {self.post.status: several.ref}

    def get_paginated_name(self, serializer_name: str) -> str:
        return f"{serializer_name}Page"

    def _is_list_view(self, serializer: Any = None) -> bool:
        return self.verb == "list" or is_list_serializer(serializer or self.get_response_serializers())

    def _resolve_path_parameters(self, variables: list[str]) -> list[dict[str, Any]]:
        """Any text is a valid id: a malformed one answers like an unknown one."""
        return [{"name": name, "in": "path", "required": True, "schema": {"type": "string"}} for name in variables]

    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        if operation := super().get_operation(*args, **kwargs):
            examples = PARAMETERS.get(operation["operationId"], {})
            for parameter in operation.get("parameters", ()):
                if parameter["name"] in examples:
                    parameter["example"] = examples[parameter["name"]]
            self._complete(operation["responses"])
        return operation

    def _complete(self, responses: dict[str, Any]) -> None:
        names = (name for name in self.response_headers if self.post or "Replayed" not in name)
        headers = {name: reference_to("headers", name) for name in names}
        for response in responses.values():
            response["description"] = response["description"] or "Success."
            response["headers"] = headers | response.get("headers", {})
        codes = self._error_codes()
        for status in sorted({STATUSES[code] for code in codes}):
            responses[str(status)] = error_response([code for code in codes if STATUSES[code] == status], self.meanings)

    def _error_codes(self) -> list[str]:
        changes = self.method != "GET"
        possible = {
            "INSUFFICIENT_SCOPE": bool(self.scopes),
            "NOT_ENTITLED": self.view.needs_plan,
            "WRONG_MODE": False,
            "NOT_FOUND": changes or self.view.detail,
            "METHOD_NOT_ALLOWED": False,
            "CONFLICT": changes,
            "CURSOR_EXPIRED": False,
            "TOO_LARGE": self.method in ("POST", "PUT", "PATCH"),
        }
        declared = self.view.errors.get(self.view.action, ())
        return [code for code in STATUSES if possible.get(code, True) or code in declared]

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> dict[str, Any]:
        schema: dict[str, Any] = super()._map_basic_serializer(serializer, direction)
        if isinstance(serializer, InputSerializer):
            schema["additionalProperties"] = False
            for field in schema.get("properties", {}).values():
                _put_default_into_words(field)
        if (example := self.examples.get(self._get_serializer_name(serializer, direction))) is not None:
            schema["examples"] = [example]
        return schema

    def _map_serializer_field(self, field: Any, direction: Any, bypass_extensions: bool = False) -> Any:
        if isinstance(field, ObjectField):
            return {"type": "string", "enum": [field.name], "readOnly": True}
        schema = super()._map_serializer_field(field, direction, bypass_extensions)
        if isinstance(field, PublicIdField):
            schema |= {"pattern": f"^{field.prefix}_[0-9a-f]{{32}}$"}
            if direction == "response":
                schema["examples"] = [example_id(field.prefix)]
        return schema
