import os
from collections.abc import Callable
from contextvars import ContextVar

from django.http import HttpRequest, HttpResponseBase

request_id: ContextVar[str] = ContextVar("request_id", default="")

Handler = Callable[[HttpRequest], HttpResponseBase]


def identify_request(get_response: Handler) -> Handler:
    """Give each request an id that its response and its log lines share."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        request_id.set(f"req_{os.urandom(12).hex()}")
        response = get_response(request)
        response["X-Request-Id"] = request_id.get()
        return response

    return middleware
