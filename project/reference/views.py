"""Each API's `openapi.json` and reference page. None needs a key."""

import threading
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe
from rest_framework.exceptions import MethodNotAllowed

from apikeys.api.queries import check_query

_building = threading.Lock()  # drf-spectacular keeps global state while it works


def openapi(request: HttpRequest) -> HttpResponse:
    from project.reference.document import openapi_json  # with it, drf-spectacular is loaded

    return _document(request, lambda: openapi_json(timezone.localdate()))


def operator_openapi(request: HttpRequest) -> HttpResponse:
    from project.reference.operator_document import operator_openapi_json

    return _document(request, operator_openapi_json)


def _document(request: HttpRequest, build: Callable[[], bytes]) -> HttpResponse:
    if request.method not in ("GET", "HEAD"):
        raise MethodNotAllowed(str(request.method))
    check_query(request, known=())
    with _building:
        return HttpResponse(build(), "application/json", headers={"Access-Control-Allow-Origin": "*"})


@require_safe
def reference_page(request: HttpRequest) -> HttpResponse:
    return _page(request, "API", "/api/v1/openapi.json")


@require_safe
def operator_reference_page(request: HttpRequest) -> HttpResponse:
    return _page(request, "operator API", "/api/operator/v1/openapi.json")


def _page(request: HttpRequest, api: str, document: str) -> HttpResponse:
    return render(request, "reference/page.html", {"api": api, "document": document})
