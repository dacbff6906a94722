"""The catalogues' events in the OpenAPI document: as `webhooks`, and in the feed."""

import json
from collections.abc import Iterator, Mapping
from typing import Any
from uuid import UUID

from django.conf import settings

from project.reference.conventions import reference_to
from project.reference.examples import CITY_ID, TIME, example_id
from webhooks.destinations.http.profiles import PROFILES, Secret, Signing
from webhooks.destinations.interface import Message
from webhooks.events import catalog
from webhooks.models import ENDPOINT_PREFIX, EVENT_PREFIX

TEST_EXAMPLE = {"id": example_id(ENDPOINT_PREFIX), "object": "webhook_endpoint"}
TEST_SCHEMA = {"type": "object", "required": list(TEST_EXAMPLE)}
_OTHER_BODIES = "With `batch_size` above 1, an array of these. With a `template`, what that gives."
_ANSWERS = {
    "2XX": {"description": "Delivered."},
    "default": {"description": "Tried again later. A redirect is not followed."},
}


def describe_webhooks() -> dict[str, Any]:
    described = {
        t.name: _webhook(
            t.name, f"{t.description}\n\n{scopes_needed(t.catalog)}", t.catalog.name, as_sent(t), t.example
        )
        for t in catalog.webhook_types()
    }
    test = _webhook(catalog.TEST_TYPE, str(catalog.TEST_DESCRIPTION), "test", TEST_SCHEMA, TEST_EXAMPLE)
    return {**described, catalog.TEST_TYPE: test}


def _webhook(
    name: str, description: str, tag: str, schema: Mapping[str, Any], example: Mapping[str, Any]
) -> dict[str, Any]:
    """Envelopes and headers are read off a sample message, so a new profile is described unasked."""
    livemode = name != catalog.TEST_TYPE
    message = Message(example_id(EVENT_PREFIX), name, livemode, TIME, UUID(CITY_ID), json.dumps(example))
    bodies = {label: json.loads(profile.body(message)) for label, profile in PROFILES.items()}
    content: dict[str, Any] = {}
    for label, body in bodies.items():
        media = content.setdefault(PROFILES[label].media_type, {"schema": {"anyOf": []}, "examples": {}})
        media["schema"]["anyOf"].append(_envelope(label, body, name, schema))
        media["examples"][label] = {"summary": f"Profile {label}", "value": body}
    operation = {
        "operationId": f"on_{name.replace('.', '_')}",
        "tags": [f"{tag} events"],
        "summary": description.partition("\n")[0],
        "description": description,
        "security": [],
        "parameters": list(_headers(message)),
        "requestBody": {"required": True, "description": _OTHER_BODIES, "content": content},
        "responses": _ANSWERS,
    }
    return {"post": operation}


def _envelope(profile: str, body: Mapping[str, Any], name: str, data: Mapping[str, Any]) -> dict[str, Any]:
    def field(value: Any) -> dict[str, Any]:
        if value == name:
            return {"type": "string", "const": name}
        if value == TIME:
            return {"type": "string", "format": "date-time"}
        return {"type": "boolean" if isinstance(value, bool) else "string"}

    return {
        "title": f"{name} ({profile})",
        "type": "object",
        "required": list(body),
        "properties": {key: field(value) for key, value in body.items()} | {"data": _embedded(data, profile, name)},
    }


def _embedded(schema: Mapping[str, Any], place: str, name: str) -> dict[str, Any]:
    """Its own $id keeps a schema's references to its parts working inside this larger document."""
    return {**schema, "$id": f"urn:stadttor:{place}:{name}"} if '"$ref"' in json.dumps(schema) else dict(schema)


def describe_feed_events(general: Mapping[str, Any]) -> dict[str, Any]:
    """The schemas that take the place of `Event`: a union by `type`, so that a generated client knows each `data`."""
    variants = {}
    for name, event_type in catalog.event_types.items():
        own = {"type": {"type": "string", "const": name}, "data": _embedded(as_sent(event_type), "feed", name)}
        properties = general["properties"] | own
        variants[f"Event.{name}"] = {"type": "object", "required": general["required"], "properties": properties}
    if not variants:
        return {}
    union = {"oneOf": [reference_to("schemas", name) for name in variants], "examples": general["examples"]}
    return {"Event": union, **variants}


def _headers(message: Message) -> Iterator[dict[str, Any]]:
    signing = Signing(settings.STADTTOR_BRAND, [Secret("")], 0)
    sent = {label: profile.headers(message, b"", signing) for label, profile in PROFILES.items()}
    for name in sorted({name for headers in sent.values() for name in headers} - {"Content-Type", "User-Agent"}):
        profiles = [label for label, headers in sent.items() if name in headers]
        yield {
            "name": name,
            "in": "header",
            "required": len(profiles) == len(PROFILES),
            "description": f"Profile: {', '.join(profiles)}.",
            "schema": {"type": "string"},
        }


def as_sent(event_type: catalog.EventType) -> dict[str, Any]:
    """A publisher may have to give a personal field, but a receiver cannot count on it."""
    schema: dict[str, Any] = _open_to_new_fields(event_type.schema)
    if "required" in schema:
        schema["required"] = [name for name in schema["required"] if name not in event_type.catalog.personal_fields]
    return schema


def _open_to_new_fields(schema: Any) -> Any:
    """A catalogue may refuse unknown fields from publishers, but a receiver has to expect new ones."""
    if isinstance(schema, list):
        return [_open_to_new_fields(item) for item in schema]
    if not isinstance(schema, Mapping):
        return schema
    closing = {name for name in ("additionalProperties", "unevaluatedProperties") if schema.get(name) is False}
    return {name: _open_to_new_fields(value) for name, value in schema.items() if name not in closing}


def scopes_needed(of: catalog.Catalog) -> str:
    text = f"Receiving needs `{of.read_scope}`."
    if of.personal_scope:
        text += f" Only `{of.personal_scope}` adds {', '.join(f'`{name}`' for name in of.personal_fields)}."
    return text
