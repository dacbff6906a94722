"""An endpoint's `filter`, `ordered`, `max_per_minute`, `batch_size` and `template`, as they are taken and shown."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apikeys import payloads
from apikeys.api.fields import InputSerializer
from webhooks.destinations import templates
from webhooks.endpoints import filters
from webhooks.endpoints.options import MAX_BATCH_SIZE, MAX_PER_MINUTE

_BOUND = {"type": ["number", "string"]}
_CONDITION = {
    "type": "object",
    "properties": dict.fromkeys(["gt", "gte", "lt", "lte"], _BOUND)
    | {"prefix": {"type": "string"}, "exists": {"type": "boolean"}},
    "additionalProperties": False,
}
_VALUES = {"type": "array", "items": {"type": ["string", "number", "boolean", "null"]}}

_FILTER = (
    'Only events that meet every entry make a delivery: `{"data.district": ["Nord"], "data.amount": {"gte": 1000}}`. '
    f"No personal fields, and at most {filters.MAX_ENTRIES} entries and {filters.MAX_BYTES:,} bytes."
)
_ORDERED = "One request at a time, in the event feed's order. A failed or held delivery blocks what follows."
_RATE = "Requests, spread evenly. Waiting uses up no attempt."
_BATCH_SIZE = "Above 1, the body is a JSON array of up to this many events. Not with `simple` or `template`."
_TEMPLATE = (
    "The body to send. Its strings may hold `{{id}}`, `{{type}}`, `{{created_at}}`, `{{city}}`, `{{description}}` "
    f"or `{{{{data.some.field}}}}`. At most {templates.MAX_BYTES:,} bytes."
)


@extend_schema_field({"type": "object", "additionalProperties": {"oneOf": [_VALUES, _CONDITION]}})
class FilterField(serializers.Field[Any, Any, Any, Any]):
    """Passed on untouched, since `options` checks it."""

    def to_internal_value(self, data: Any) -> Any:
        return data

    def to_representation(self, value: Any) -> Any:
        return value or None


@extend_schema_field({"oneOf": [{"type": "object"}, {"type": "array", "items": {}}]})
class TemplateField(serializers.Field[Any, Any, Any, Any]):
    """JSON in the API, and its text in the endpoint."""

    def to_internal_value(self, data: Any) -> str:
        return payloads.encode(data).decode()

    def to_representation(self, value: str) -> Any:
        return payloads.read(value) if value else None


class OptionsInput(InputSerializer):
    filter = FilterField(required=False, allow_null=True, help_text=_FILTER)
    ordered = serializers.BooleanField(required=False, help_text=_ORDERED)
    max_per_minute = serializers.IntegerField(
        required=False, allow_null=True, min_value=1, max_value=MAX_PER_MINUTE, help_text=_RATE
    )
    batch_size = serializers.IntegerField(required=False, min_value=1, max_value=MAX_BATCH_SIZE, help_text=_BATCH_SIZE)
    template = TemplateField(required=False, allow_null=True, help_text=_TEMPLATE)

    def validate_filter(self, value: Any) -> Any:
        return {} if value is None else value

    def validate_template(self, text: str | None) -> str:
        return text or ""


class OptionsOutput(serializers.Serializer[Any]):
    filter = FilterField(allow_null=True, help_text=_FILTER)
    ordered = serializers.BooleanField(help_text=_ORDERED)
    max_per_minute = serializers.IntegerField(allow_null=True, help_text=_RATE)
    batch_size = serializers.IntegerField(help_text=_BATCH_SIZE)
    template = TemplateField(allow_null=True, help_text=_TEMPLATE)
