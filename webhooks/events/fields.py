"""Naming a field of an event's data, as filters and templates do: `data.address.city`."""

from functools import cache
from typing import Any, Final

from apikeys import payloads
from webhooks.events import catalog

MISSING: Final = object()


def path_of(name: str) -> tuple[str, ...] | None:
    """The steps below `data`. None if the name is not of that form."""
    root, *steps = name.split(".")
    return tuple(steps) if root == "data" and all(steps) else None


def value_at(data: Any, path: tuple[str, ...]) -> Any:
    """`MISSING` if there is none. In a list, a step is a place, counted from 0."""
    for step in path:
        if isinstance(data, dict) and step in data:
            data = data[step]
        elif isinstance(data, list) and step.isascii() and step.isdecimal() and len(step) < 9 and int(step) < len(data):
            data = data[int(step)]
        else:
            return MISSING
    return data


def personal_fields_of(event_type: str) -> tuple[str, ...]:
    known = catalog.event_types.get(event_type)
    return known.catalog.personal_fields if known else ()


def without_personal(event_type: str, data: str) -> str:
    """Personal fields are stored apart, except in events from before their catalogue made them personal."""
    names = personal_fields_of(event_type)
    if not any(name in data for name in _as_json(names)):
        return data
    return payloads.encode({name: value for name, value in payloads.read(data).items() if name not in names}).decode()


@cache
def _as_json(names: tuple[str, ...]) -> list[str]:
    return [payloads.encode(name).decode() for name in names]
