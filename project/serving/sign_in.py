"""The answer to an upload whose session has ended. Django would have to read the file before it could give it."""

from typing import Any
from wsgiref.types import StartResponse

from django.contrib.auth.views import redirect_to_login
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from project.middleware import identify_request
from project.serving.bodies import PREFETCH
from tenants.admin.addresses import parse_address

MAX_UPLOAD_BYTES = 200_000_000
"""Up to here a refused upload is received and discarded, since a browser reads no answer until it has sent all."""


def is_upload(environ: dict[str, Any]) -> bool:
    """A file for the city site, longer than what a caller without a sign-in may send."""
    return (
        environ.get("CONTENT_TYPE", "").startswith("multipart/form-data")
        and PREFETCH < int(environ.get("CONTENT_LENGTH") or 0) <= MAX_UPLOAD_BYTES
        and parse_address(environ["PATH_INFO"]) is not None
    )


def ask_to_sign_in(environ: dict[str, Any], start_response: StartResponse) -> HttpResponseBase:
    response = identify_request(_redirect)(WSGIRequest(environ))
    start_response("302 Found", [*response.items()])
    return response


def _redirect(request: HttpRequest) -> HttpResponse:
    return redirect_to_login(request.get_full_path(), "admin:login")
