"""Cursor lists. A cursor holds the last row's sort values, so a page costs the same at any depth."""

import base64
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.db import models
from rest_framework import pagination, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apikeys import payloads

DEFAULT_LIMIT = 50
MAX_LIMIT = 500

_LIMIT = serializers.IntegerField(min_value=1, max_value=MAX_LIMIT)


class CursorPagination(pagination.BasePagination):
    """Sorts by the view's `ordering`: fields of the model that are never null and together unique."""

    next_cursor: str | None = None

    def paginate_queryset(self, queryset: Any, request: Request, view: Any = None) -> list[Any]:
        limit, ordering = page_size(request), view.ordering
        if last := read_cursor(request, queryset.model, ordering):
            queryset = queryset.filter(_after(ordering, last))
        page = list(queryset.order_by(*ordering)[: limit + 1])
        if len(page) > limit:
            del page[limit:]
            self.next_cursor = write_cursor([getattr(page[-1], name.lstrip("-")) for name in ordering])
        return page

    def get_paginated_response(self, data: Any) -> Response:
        return list_response(data, self.next_cursor)

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        fields = {"data": schema, "has_more": {"type": "boolean"}, "next_cursor": {"type": ["string", "null"]}}
        return {"type": "object", "required": list(fields), "properties": fields}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        limit = {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT}
        return [
            {"name": "limit", "in": "query", "schema": limit},
            {"name": "cursor", "in": "query", "schema": {"type": "string"}, "description": "A page's `next_cursor`."},
        ]


def list_response(data: Any, next_cursor: str | None) -> Response:
    return Response({"data": data, "has_more": next_cursor is not None, "next_cursor": next_cursor})


def page_size(request: Request) -> int:
    try:
        return int(_LIMIT.run_validation(request.query_params.get("limit", DEFAULT_LIMIT)))
    except serializers.ValidationError as error:
        raise serializers.ValidationError({"limit": error.detail}) from None


def write_cursor(values: Sequence[Any]) -> str:
    return base64.urlsafe_b64encode(payloads.encode([str(value) for value in values])).decode().rstrip("=")


def read_cursor(request: Request, model: Any, ordering: Sequence[str]) -> list[Any]:
    """The sort values of the previous page's last row. The first page has none."""
    if not (cursor := request.query_params.get("cursor")):
        return []
    try:
        texts = msgspec.convert(payloads.decode(base64.urlsafe_b64decode(cursor + "==")), list[str])
        fields = [model._meta.get_field(name.lstrip("-")) for name in ordering]
        values = [field.to_python(text) for field, text in zip(fields, texts, strict=True)]
        if any(isinstance(value, datetime) and value.utcoffset() != timedelta() for value in values):
            raise ValueError("A cursor's times are in UTC")
        return values
    except (ValueError, ValidationError):
        raise ValidationError({"cursor": "Pass the next_cursor of an earlier page of this list."}) from None


def _after(ordering: Sequence[str], values: Sequence[Any]) -> models.Q:
    name, beyond = ordering[0].lstrip("-"), "lt" if ordering[0].startswith("-") else "gt"
    later = models.Q((f"{name}__{beyond}", values[0]))
    if len(ordering) == 1:
        return later
    # The first comparison is redundant, but it is the one that an index can start from.
    return models.Q((f"{name}__{beyond}e", values[0])) & (later | _after(ordering[1:], values[1:]))
