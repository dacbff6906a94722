"""A body of the endpoint's own shape. Values are put into parsed JSON, so an event's text can only ever be text."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.utils import translation
from django.utils.translation import gettext as _

from apikeys import payloads
from webhooks.destinations.interface import MAX_BODY_BYTES, Message
from webhooks.events import catalog, fields

MAX_BYTES = 16_384
_OF_EVENT = ("id", "type", "created_at", "city", "description")
_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")


class BodyTooLarge(Exception):
    """The filled-in template would be larger than `MAX_BODY_BYTES`."""


def check_template(text: str) -> str:
    """The template as it is stored: JSON without white space, or nothing."""
    if not text.strip():
        return ""
    template = payloads.decode(text)
    if not isinstance(template, dict | list):
        raise ValidationError(_("A template is a JSON object or array."))
    if len(stored := payloads.encode(template)) > MAX_BYTES:
        raise ValidationError(_("A template may be at most %(n)d bytes of JSON.") % {"n": MAX_BYTES})
    for name in _names_in(template):
        if name not in _OF_EVENT and (fields.path_of(name) is None or "|" in name):
            message = _("Unknown placeholder “%(name)s”. There are %(known)s.")
            known = ", ".join(f"{{{{{one}}}}}" for one in (*_OF_EVENT, "data.some.field"))
            raise ValidationError(message % {"name": f"{{{{{name[:100]}}}}}", "known": known})
    return stored.decode()


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        if "{{" in _PLACEHOLDER.sub(" ", value):
            raise ValidationError(_("A placeholder in “%(text)s” is not closed.") % {"text": value[:100]})
        yield from (name.strip() for name in _PLACEHOLDER.findall(value))
    elif isinstance(value, dict):
        for key, item in value.items():
            if "{{" in key:  # two keys could then become one
                raise ValidationError(_("The key “%(text)s” must not hold a placeholder.") % {"text": key[:100]})
            yield from _names_in(item)
    elif isinstance(value, list):
        for item in value:
            yield from _names_in(item)


def fields_read(text: str) -> frozenset[str] | None:
    """The top-level fields of `data` that reach the body. None if all do."""
    paths = [path for name in _names_in(_parsed(text)) if (path := fields.path_of(name)) is not None]
    return frozenset(path[0] for path in paths) if all(paths) else None


def render(text: str, message: Message, city: str) -> bytes:
    """`text` has passed `check_template`, and `city` is the slug. Raises `BodyTooLarge`."""
    known = {"id": message.id, "type": message.type, "created_at": message.created_at, "city": city}
    data, room = payloads.read(message.data), MAX_BODY_BYTES

    def json_of(name: str) -> bytes:
        nonlocal room
        if (path := fields.path_of(name := name.strip())) is not None:
            value = fields.value_at(data, path)
        else:
            value = _description(message.type) if name == "description" else known[name]
        encoded = payloads.encode(None if value is fields.MISSING else value)
        if (room := room - len(encoded)) < 0:  # early, since a template may name a large field a thousand times
            raise BodyTooLarge
        return encoded

    if len(body := payloads.encode(_filled(_parsed(text), json_of))) > MAX_BODY_BYTES:
        raise BodyTooLarge
    return body


def _filled(part: Any, json_of: Callable[[str], bytes]) -> Any:
    if isinstance(part, str):
        if whole := _PLACEHOLDER.fullmatch(part):
            return msgspec.Raw(json_of(whole[1]))
        return _PLACEHOLDER.sub(lambda found: _as_text(json_of(found[1])), part)
    if isinstance(part, dict):
        return {key: _filled(item, json_of) for key, item in part.items()}
    return [_filled(item, json_of) for item in part] if isinstance(part, list) else part


def _as_text(json: bytes) -> str:
    if json.startswith(b'"'):
        return msgspec.json.decode(json, type=str)
    return "" if json == b"null" else json.decode()


def _description(event_type: str) -> str:
    """In English, so that a preview in a German admin shows what a worker sends."""
    with translation.override(None):
        if event_type == catalog.TEST_TYPE:
            return str(catalog.TEST_DESCRIPTION)
        return str(known.description) if (known := catalog.event_types.get(event_type)) else ""


@lru_cache(maxsize=1024)
def _parsed(text: str) -> Any:
    return payloads.read(text)
