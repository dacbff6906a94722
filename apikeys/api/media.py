"""Reading and writing bodies. The API speaks JSON, whatever `Accept` or `Content-Type` say."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from rest_framework import negotiation, renderers
from rest_framework.request import Request

from apikeys import payloads
from tenants.errors import TooLarge

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_VALUES = 250_000
"""A parsed value takes up to fifty times the memory of its text, so the length alone is no bound."""

# Outside strings, each value in a list or an object follows a comma or an opening bracket.
_UP_TO_A_VALUE = rb"""(?:[^",[{]++|"(?:[^"\\]++|\\.)*+"|\[]|{})*+[,[{]"""
_TOO_MANY_VALUES = re.compile(rb"(?:%s){%d}+" % (_UP_TO_A_VALUE, MAX_VALUES + 1))


def read_body(request: Request) -> bytes | None:
    """Read the body, once, unless it is too long. It may be chunked, in which case no length is announced."""
    meta = request.META
    announced = meta.get("CONTENT_LENGTH") or ""
    if not (announced.isdecimal() and int(announced) > MAX_BODY_BYTES):
        body: bytes = (request._request if announced else meta["wsgi.input"]).read(
            MAX_BODY_BYTES + 1 if announced or "HTTP_TRANSFER_ENCODING" in meta else 0
        )
        if len(body) <= MAX_BODY_BYTES:
            return body
    return None


def parse_body(body: bytes, wrapping: int) -> dict[str, Any]:
    if sum(map(body.count, b",[{")) > MAX_VALUES and _TOO_MANY_VALUES.match(body):
        raise TooLarge(f"The body may hold at most {MAX_VALUES:,} JSON values.")
    value = payloads.decode(body.removeprefix(BOM_UTF8) or b"{}", depth=payloads.MAX_DEPTH + wrapping)
    if not isinstance(value, dict):
        raise ValidationError("The body must be a JSON object.")
    return value


def json_response(data: Any, **options: Any) -> HttpResponse:
    """Lighter than DRF's `Response`, and needs no view to render it."""
    return HttpResponse(payloads.encode(data), content_type=JSONRenderer.media_type, **options)


class JSONRenderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else payloads.encode(data)


class AlwaysJSON(negotiation.BaseContentNegotiation):
    def select_renderer(
        self, request: Request, renderers: Iterable[renderers.BaseRenderer], format_suffix: str | None = None
    ) -> tuple[renderers.BaseRenderer, str]:
        return next(iter(renderers)), JSONRenderer.media_type
