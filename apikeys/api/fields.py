"""Serializer parts for the API's conventions."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any, ClassVar
from uuid import UUID

from rest_framework import serializers

from tenants.ids import parse_public_id, public_id
from tenants.times import rfc3339


class TimestampField(serializers.DateTimeField):
    """RFC 3339. A time without an offset is ambiguous, and refused."""

    default_error_messages = {"invalid": "Give a time such as 2027-01-31T08:00:00Z. In a query, write + as %2B."}

    def to_representation(self, value: datetime) -> str:
        return rfc3339(value)

    def enforce_timezone(self, value: datetime) -> datetime:
        if value.tzinfo is None:
            raise serializers.ValidationError("Give the time with its offset, such as 2027-01-31T08:00:00Z.")
        if not 1970 <= value.year < 9999:
            raise serializers.ValidationError("The year must be from 1970 to 9998.")
        return value.astimezone(UTC)


class PublicIdField(serializers.CharField):
    """A UUID with its type's prefix, such as `evt_0194…`."""

    def __init__(self, prefix: str, **options: Any) -> None:
        super().__init__(**options)
        self.prefix = prefix

    def to_representation(self, value: UUID) -> str:  # type: ignore[override]
        return public_id(self.prefix, value)

    def run_validation(self, data: Any = serializers.empty) -> Any:
        text = super().run_validation(data)
        if text is None:
            return None
        if value := parse_public_id(self.prefix, text):
            return value
        raise serializers.ValidationError(f"Not an id of the form {self.prefix}_….")


class UuidField(serializers.UUIDField):
    """Only as text. DRF's own would take the number 5 for the UUID that ends in 5."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


class ObjectField(serializers.ChoiceField):
    """The `object` field, which names an object's type."""

    def __init__(self, name: str) -> None:
        super().__init__([name], source="*", read_only=True)
        self.name = name

    def to_representation(self, value: Any) -> str:
        return self.name


class BuiltOnce(serializers.Serializer[Any]):
    """For the busiest routes, where building the fields would take longer than all else in the request.

    Requests share the fields, so only the serializer's own methods may read the context.
    """

    def __init__(self, instance: Any = None, data: Any = serializers.empty, **options: Any) -> None:
        if [name for name, value in options.items() if value] != ["context"]:
            super().__init__(instance, data, **options)
            return
        vars(self).update(_built(type(self)), instance=instance, _context=options["context"])
        if data is not serializers.empty:
            self.initial_data = data


@cache
def _built(kind: type[BuiltOnce]) -> dict[str, Any]:
    serializer = kind()
    return {"fields": serializer.fields, **vars(serializer)}


class InputSerializer(serializers.Serializer[Any]):
    """Refuses unknown fields, since a misspelt one would otherwise quietly get its default."""

    most_items: ClassVar[Mapping[str, int]] = {}
    """Per field that is a list or an object. DRF would count the items only after checking each."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):
            self._check_shape(data)
        return super().to_internal_value(data)

    def _check_shape(self, data: dict[str, Any]) -> None:
        if unknown := [name for name in data if name not in self.fields]:
            message = f"Unknown field. The fields are: {', '.join(self.fields) or 'none'}."
            raise serializers.ValidationError({name[:100]: [message] for name in unknown[:10]})
        for name, most in self.most_items.items():
            if isinstance(data.get(name), list | dict) and len(data[name]) > most:
                raise serializers.ValidationError({name: [f"May have at most {most} items."]})
