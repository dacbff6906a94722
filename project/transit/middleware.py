from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from project.transit.gtfs.archive import MAX_ZIPPED

_REST_OF_FORM = 100_000

Handler = Callable[[HttpRequest], HttpResponseBase]


def refuse_large_uploads(get_response: Handler) -> Handler:
    """By the announced length. A view would be too late, since the CSRF check reads the whole body first."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        announced = request.META.get("CONTENT_LENGTH") or ""
        if announced.isdecimal() and int(announced) > MAX_ZIPPED + _REST_OF_FORM:
            return render(request, "transit/too_large.html", status=413)
        return get_response(request)

    return middleware
