import logging
import random
import time
from functools import partial

from django.http import HttpRequest, HttpResponseBase

from apikeys.api.pending import PendingResponse
from project.logs import request_id
from tenants.types import Handler

logger = logging.getLogger("project.requests")


def identify_request(get_response: Handler) -> Handler:
    """Give each request an id that its response and its log lines share."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.monotonic()
        request_id.set(f"req_{random.getrandbits(96):024x}")  # no secret, and spares a system call
        response = get_response(request)
        response["X-Request-Id"] = request_id.get()
        if logger.isEnabledFor(logging.INFO):
            if isinstance(response, PendingResponse) and not response.is_settled:
                response.when_settled.append(partial(_log, request, response, started))
            else:
                _log(request, response, started)
        return response

    return middleware


def _log(request: HttpRequest, response: HttpResponseBase, started: float) -> None:
    took = round((time.monotonic() - started) * 1000, 1)
    logger.info("Answered", extra={"request": request, "status_code": response.status_code, "duration_ms": took})
