"""The error envelope: `{"error": {"code", "message", "details"?}}` for every failure."""

import logging
from typing import Any

from django.core import exceptions as django_errors
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpResponse, UnreadablePostError
from rest_framework import exceptions as drf_errors
from rest_framework.serializers import as_serializer_error

from apikeys.api.media import json_response
from apikeys.auth.authorization import RateLimited
from apikeys.scopes import MissingScope, NotEntitled
from tenants.db.limits import cause_of
from tenants.errors import Conflict, TooLarge, in_one_line

logger = logging.getLogger(__name__)

TOO_LARGE = "too_large"
"""The `code` of a field's error that makes the answer a 413, whose `details` still name the field."""

STATUSES = {
    "INVALID_REQUEST": 400,
    "UNAUTHENTICATED": 401,
    "INSUFFICIENT_SCOPE": 403,
    "NOT_ENTITLED": 403,
    "WRONG_MODE": 403,
    "NOT_FOUND": 404,
    "METHOD_NOT_ALLOWED": 405,
    "CONFLICT": 409,
    "CURSOR_EXPIRED": 410,
    "TOO_LARGE": 413,
    "RATE_LIMITED": 429,
    "INTERNAL_ERROR": 500,
    "UNAVAILABLE": 503,
}


class ApiError(Exception):
    def __init__(self, code: str, message: str, details: Any = None, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.code, self.details, self.headers = code, details, headers

    def response(self) -> HttpResponse:
        error = {
            "code": self.code,
            "message": str(self),
            **({"details": self.details} if self.details else {}),
        }
        return json_response({"error": error}, status=STATUSES[self.code], headers=self.headers)


def handle_exception(error: Exception, _context: object = None) -> HttpResponse:
    return (_refusal(error) or _fault(error)).response()


def _refusal(error: Exception) -> ApiError | None:
    match error:
        case ApiError():
            return error
        case MissingScope():
            return ApiError("INSUFFICIENT_SCOPE", f"This key lacks the scope {error}.", {"scopes": error.names})
        case NotEntitled():
            return ApiError("NOT_ENTITLED", str(error))
        case RateLimited():
            return ApiError("RATE_LIMITED", str(error), headers={"Retry-After": str(error.quota.seconds_left)})
        case Conflict() | TooLarge():
            return ApiError("CONFLICT" if isinstance(error, Conflict) else "TOO_LARGE", in_one_line(error))
        case django_errors.ValidationError() | drf_errors.ValidationError():
            details = messages_by_field(error)
            is_too_large = any(getattr(messages[0], "code", "") == TOO_LARGE for messages in details.values())
            causes = (
                f"{field}: {messages[0]}".removeprefix("non_field_errors: ") for field, messages in details.items()
            )
            return ApiError("TOO_LARGE" if is_too_large else "INVALID_REQUEST", " ".join(list(causes)[:3]), details)
        case Http404():
            return ApiError("NOT_FOUND", "There is no such object or route.")
        case drf_errors.MethodNotAllowed():
            return ApiError("METHOD_NOT_ALLOWED", str(error))
        case django_errors.BadRequest() | django_errors.SuspiciousOperation() | UnreadablePostError():
            cause = str(error) if isinstance(error, django_errors.BadRequest) else ""
            return ApiError("INVALID_REQUEST", cause or "The request's query or body cannot be read.")
    return None


def _fault(error: Exception) -> ApiError:
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("The database is unavailable: %s", cause_of(error))
        return ApiError("UNAVAILABLE", "The database is unavailable. Try again.", headers={"Retry-After": "5"})
    logger.error("Unhandled error in the API", exc_info=error)
    return ApiError("INTERNAL_ERROR", "Something went wrong here. Report the X-Request-Id to the operator.")


def messages_by_field(error: django_errors.ValidationError | drf_errors.ValidationError) -> dict[str, list[str]]:
    return dict(_flatten(as_serializer_error(error), ""))


def _flatten(errors: Any, path: str) -> list[tuple[str, list[str]]]:
    """Nested errors as messages by dotted field, such as `events.3.type`."""
    if isinstance(errors, str):
        return [(path, [errors])]
    if isinstance(errors, list) and all(isinstance(item, str) for item in errors):
        return [(path, errors)] if errors else []
    items = errors.items() if isinstance(errors, dict) else enumerate(errors)
    return [found for name, item in items for found in _flatten(item, f"{path}.{name}".lstrip("."))]
