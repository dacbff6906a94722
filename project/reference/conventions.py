"""What all routes share: the key, the error envelope and the response headers."""

from collections.abc import Mapping, Sequence
from typing import Any

from apikeys.api.errors import STATUSES
from apikeys.api.media import MAX_BODY_BYTES

SECURITY_SCHEME = "apiKey"

MEANINGS = {
    "INVALID_REQUEST": "The query or the body is not valid. `details` has the messages by field.",
    "UNAUTHENTICATED": "The key is missing, wrong, revoked, expired or outside its networks, or its city is inactive.",
    "INSUFFICIENT_SCOPE": "The key lacks a scope, which the message names.",
    "NOT_ENTITLED": "The city's plan does not include the API, or the product that is asked for.",
    "WRONG_MODE": "The key is a test key where a live key is asked for, or the reverse.",
    "NOT_FOUND": "There is no such object for this key.",
    "METHOD_NOT_ALLOWED": "The route does not take this method.",
    "CONFLICT": "The object's state does not allow this, or the Idempotency-Key was used for another request.",
    "CURSOR_EXPIRED": "Events after the cursor are past retention.",
    "TOO_LARGE": f"The body is longer than {MAX_BODY_BYTES // 2**20} MiB, or a part is beyond its own limit.",
    "RATE_LIMITED": "The key has used up this minute's requests. Wait as long as `Retry-After` says.",
    "INTERNAL_ERROR": "A fault in the server. Report the X-Request-Id to the operator.",
    "UNAVAILABLE": "The database is unavailable. Wait as long as `Retry-After` says.",
}


def _header(kind: str, description: str) -> dict[str, Any]:
    return {"description": description, "schema": {"type": kind}}


HEADERS = {
    "X-Request-Id": {**_header("string", "Finds this request in the operator's log."), "required": True},
    "RateLimit-Limit": _header("integer", "Requests a minute for this key."),
    "RateLimit-Remaining": _header("integer", "About how many are left in this minute."),
    "RateLimit-Reset": _header("integer", "Seconds until the next minute starts."),
    "Idempotent-Replayed": _header("boolean", "Set if this is the result of an earlier request."),
}

_ERROR = {
    "type": "object",
    "required": ["code", "message"],
    "properties": {
        "code": {"type": "string", "enum": list(STATUSES)},
        "message": {"type": "string", "description": "For people. Its wording may change."},
        "details": {"type": "object", "additionalProperties": {"type": "array", "items": {"type": "string"}}},
    },
}


def reference_to(kind: str, name: str) -> dict[str, str]:
    return {"$ref": f"#/components/{kind}/{name}"}


def shared_components() -> dict[str, dict[str, Any]]:
    envelope = {"type": "object", "required": ["error"], "properties": {"error": reference_to("schemas", "Error")}}
    key = {"type": "http", "scheme": "bearer", "description": "The whole key, as the city gave it to you."}
    return {
        "securitySchemes": {SECURITY_SCHEME: key},
        "headers": HEADERS,
        "schemas": {"Error": _ERROR, "ErrorResponse": envelope},
    }


def error_response(codes: Sequence[str], meanings: Mapping[str, str]) -> dict[str, Any]:
    """For codes that have the same status."""
    headers: dict[str, Any] = {"X-Request-Id": reference_to("headers", "X-Request-Id")}
    if "Retry-After" in meanings[codes[0]]:
        headers["Retry-After"] = _header("integer", "Seconds.")
    example = {"error": {"code": codes[0], "message": meanings[codes[0]]}}
    return {
        "description": "\n\n".join(f"`{code}`: {meanings[code]}" for code in codes),
        "headers": headers,
        "content": {"application/json": {"schema": reference_to("schemas", "ErrorResponse"), "example": example}},
    }
