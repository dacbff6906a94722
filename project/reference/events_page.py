"""The catalogues' events as the page docs/events.md."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from project.reference.events import TEST_EXAMPLE, TEST_SCHEMA, as_sent, scopes_needed
from webhooks.events import catalog


def events_page() -> str:
    return "\n\n".join(_paragraphs()) + "\n"


def _paragraphs() -> Iterator[str]:
    yield "# Events"
    yield (
        "`stadttor eventdocs > docs/events.md` writes this page from the catalogues. It shows each event's `data`;\n"
        "[webhooks.md](webhooks.md) has the envelope around it, and `GET /api/v1/event_types` the JSON Schemas."
    )
    for one in catalog.catalogs.values():
        yield f"## {one.title} (`{one.name}`)"
        publishing = f"Publishing needs `{one.write_scope}`." if one.write_scope else "Only the product raises them."
        yield f"{scopes_needed(one)} {publishing}"
        for event_type in (t for t in catalog.event_types.values() if t.catalog is one):
            note = " It only shows on the city's dashboard, and is never a webhook or a feed entry."
            description = f"{event_type.description}{note if event_type.live_only else ''}"
            yield from _section(event_type.name, description, as_sent(event_type), event_type.example)
    yield "## Test"
    yield from _section(catalog.TEST_TYPE, str(catalog.TEST_DESCRIPTION), TEST_SCHEMA, TEST_EXAMPLE)


def _section(name: str, description: str, schema: Mapping[str, Any], example: Mapping[str, Any]) -> Iterator[str]:
    required, fields = schema.get("required", []), schema.get("properties", {})
    yield f"### `{name}`"
    yield description
    if fields.keys() - {"id", "object"}:
        rows = (f"| `{key}` | {_kind(value)} | {'yes' if key in required else 'no'} |" for key, value in fields.items())
        yield "\n".join(["| Field | Type | Always there |", "|---|---|---|", *rows])
    elif required:
        yield f"Always there: {', '.join(f'`{key}`' for key in required)}."
    compact = json.dumps(example, ensure_ascii=False)
    yield f"```json\n{compact if len(compact) <= 120 else json.dumps(example, ensure_ascii=False, indent=2)}\n```"


def _kind(schema: Mapping[str, Any] | bool) -> str:
    if isinstance(schema, bool):
        return "any" if schema else "none"
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{json.dumps(value)}`" for value in schema.get("enum") or [schema["const"]])
    kinds = schema.get("type", "any")
    return kinds if isinstance(kinds, str) else " or ".join(kinds)
