"""The answer to a request that never reached Django. It needs no database."""

from typing import Any
from wsgiref.types import StartResponse

from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import translation
from django.utils.translation import gettext as _

from apikeys.api.errors import ApiError
from apikeys.api.middleware import api_of
from project.middleware import identify_request
from tenants.branding import legal_links


def unavailable(environ: dict[str, Any], start_response: StartResponse) -> HttpResponseBase:
    response = identify_request(_refuse)(WSGIRequest(environ))
    start_response("503 Service Unavailable", [*response.items(), ("Retry-After", "5"), ("Cache-Control", "no-store")])
    return response


def _refuse(request: HttpRequest) -> HttpResponse:
    if api_of(request.path_info):
        return ApiError(
            "UNAVAILABLE", "The request could not be started, and nothing was changed. Try again."
        ).response()
    with translation.override(translation.get_language_from_request(request)):
        text = _("The server cannot take this request right now. Nothing was changed. Please try again.")
        links = "".join(f"\n{label}: {url}" for label, url in legal_links())
    return HttpResponse(text + links, "text/plain; charset=utf-8", 503)
