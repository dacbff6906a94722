"""A route refuses query parameters that it does not declare: a misspelt filter would quietly give everything."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest
from drf_spectacular.utils import OpenApiParameter

_declared: dict[tuple[type, str], list[str]] = {}


def check_query(request: HttpRequest, known: Collection[str]) -> None:
    if "%00" in request.META.get("QUERY_STRING", ""):
        raise ValidationError("The query must not contain the NUL character.")
    if unknown := [name for name in request.GET if name not in known]:
        message = f"Unknown query parameter. The parameters are: {', '.join(known) or 'none'}."
        raise ValidationError({name[:100]: message for name in unknown[:10]})


def declared_parameters(view: Any) -> list[str]:
    """Those of the action's `@extend_schema(parameters=…)`, and the paginator's if it gives a list."""
    key = type(view), view.action
    if key not in _declared:
        annotations = _annotations_of(view)
        names = [name for parameter in annotations.get_override_parameters() for name in _names_in(parameter)]
        if view.paginator and (view.action == "list" or getattr(annotations.get_response_serializers(), "many", False)):
            names += [parameter["name"] for parameter in view.paginator.get_schema_operation_parameters(view)]
        _declared[key] = sorted(set(names))
    return _declared[key]


class _Unannotated:
    """What `@extend_schema` adds to. Reading its arguments so spares a request the whole schema generator."""

    def get_override_parameters(self) -> list[Any]:
        return []

    def get_response_serializers(self) -> Any:
        return None


def _annotations_of(view: Any) -> Any:
    of_action = getattr(getattr(view, view.action), "kwargs", {}).get("schema")
    annotations = type("Annotations", (of_action or type(view.schema), _Unannotated), {})()
    annotations.view, annotations.method = view, view.request.method.replace("HEAD", "GET")
    return annotations


def _names_in(parameter: Any) -> list[str]:
    if isinstance(parameter, OpenApiParameter):
        return [parameter.name] if parameter.location == OpenApiParameter.QUERY else []
    return list((parameter() if isinstance(parameter, type) else parameter).fields)
