"""`/api/v1/openapi.json` and `/api/docs`. Neither needs a key."""

import threading

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe
from rest_framework.exceptions import MethodNotAllowed

from apikeys.api.queries import check_query

_building = threading.Lock()  # drf-spectacular keeps global state while it works


def openapi(request: HttpRequest) -> HttpResponse:
    from project.reference.document import openapi_json  # with it, drf-spectacular is loaded

    if request.method not in ("GET", "HEAD"):
        raise MethodNotAllowed(str(request.method))
    check_query(request, known=())
    with _building:
        return HttpResponse(
            openapi_json(timezone.localdate()), "application/json", headers={"Access-Control-Allow-Origin": "*"}
        )


@require_safe
def reference_page(request: HttpRequest) -> HttpResponse:
    return render(request, "reference/page.html", {"brand": settings.STADTTOR_BRAND})
