"""Reads event catalogues from JSON files. docs/extending.md describes the format."""

import json
from pathlib import Path
from typing import Annotated, Any

import jsonschema_rs
import msgspec
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.utils.functional import lazy
from django.utils.text import format_lazy
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys import scopes
from tenants.errors import in_one_line
from webhooks.events.catalog import TEST_TYPE, Catalog, EventType, catalogs, ending_types, event_types

Text = str | Annotated[dict[str, str], msgspec.Meta(min_length=1)]
TypeName = Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_]*(\.[a-z0-9_]+)+\Z", max_length=100)]
ScopeName = Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_-]*(:[a-z0-9_-]+)+\Z", max_length=100)]


class TypeEntry(msgspec.Struct, forbid_unknown_fields=True):
    name: TypeName
    description: Text
    example: dict[str, Any]
    schema: dict[str, Any] | None = None
    live_only: bool = False
    ended_by: tuple[str, ...] = ()


class CatalogFile(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_-]*\Z")]
    title: Text
    read_scope: ScopeName
    types: Annotated[list[TypeEntry], msgspec.Meta(min_length=1)]
    write_scope: ScopeName | None = None
    personal_scope: ScopeName | None = None
    personal_fields: tuple[str, ...] = ()
    schema: dict[str, Any] = msgspec.field(default_factory=lambda: {"type": "object"})
    """For the types that have none of their own."""


def load_folder(folder: Path) -> None:
    for path in sorted(folder.glob("[!.]*.[jJ][sS][oO][nN]")):
        try:
            _register(msgspec.convert(json.loads(path.read_bytes()), CatalogFile))
        except (OSError, ValueError) as error:
            raise ImproperlyConfigured(f"The event catalogue {path} is not usable: {error}") from error


def _register(file: CatalogFile) -> None:
    named = [scope for scope in (file.read_scope, file.write_scope, file.personal_scope) if scope]
    taken = {scope for c in catalogs.values() for scope in (c.read_scope, c.write_scope, c.personal_scope)}
    if file.name in catalogs:
        raise ValueError(f"there already is a catalogue named {file.name}")
    if len(set(named) - taken) < len(named):
        raise ValueError("each of its scopes must differ from the others and from other catalogues' scopes")
    if bool(file.personal_scope) != bool(file.personal_fields):
        raise ValueError("personal_scope and personal_fields go together")
    catalog = catalogs[file.name] = Catalog(
        file.name, _text(file.title), file.read_scope, file.write_scope, file.personal_scope, file.personal_fields
    )
    for entry in file.types:
        if entry.name in event_types or entry.name == TEST_TYPE:
            raise ValueError(f"the type {entry.name} is already defined")
        _check_endings(entry, file)
        ending_types.update(entry.ended_by)
        event_types[entry.name] = _event_type(catalog, entry, entry.schema or file.schema)
    # An app may have registered a scope itself, to guard its routes with it too.
    scopes.register(*(scope for scope in _scopes(catalog) if scope.name not in scopes.registry))
    if catalog.write_scope:
        scopes.publishing.add(catalog.write_scope)


def _check_endings(entry: TypeEntry, file: CatalogFile) -> None:
    if entry.ended_by and not entry.live_only:
        raise ValueError(f"{entry.name} has ended_by, which is only for a live_only type")
    if unknown := set(entry.ended_by) - {other.name for other in file.types if not other.live_only}:
        raise ValueError(f"ended_by of {entry.name} names {min(unknown)}, which is no webhook type of this catalogue")


def _event_type(catalog: Catalog, entry: TypeEntry, schema: dict[str, Any]) -> EventType:
    try:
        # Masked, so that no error message repeats a personal value.
        validator = jsonschema_rs.validator_for(schema, validate_formats=True, mask="The value", retriever=_offline)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        place = "".join(f"/{part}" for part in getattr(error, "instance_path", ()))
        cause = str(error).splitlines()[0]
        raise ValueError(f"the schema of {entry.name} is invalid{place and ' at '}{place}: {cause}") from error
    found = EventType(
        entry.name, catalog, _text(entry.description), schema, entry.example, entry.live_only, entry.ended_by, validator
    )
    try:
        found.check(entry.example)
    except ValidationError as error:
        raise ValueError(f"the example of {entry.name} does not fit its schema: {in_one_line(error)}") from error
    return found


def _offline(uri: str) -> Any:
    raise ValueError("a schema may only refer to its own parts")


def _scopes(catalog: Catalog) -> list[scopes.Scope]:
    def scope(name: str, label: StrOrPromise, description: StrOrPromise, **options: Any) -> scopes.Scope:
        values = {"title": catalog.title, "fields": ", ".join(catalog.personal_fields)}
        return scopes.Scope(name, format_lazy(label, **values), format_lazy(description, **values), **options)

    found = [
        scope(
            catalog.read_scope,
            _("{title}: receive events"),
            _("All of the city's events on this subject, as webhooks and from the event feed."),
        )
    ]
    if catalog.write_scope:
        description = _("Report events in the city's name. They are passed on to every subscribed endpoint.")
        found.append(scope(catalog.write_scope, _("{title}: publish events"), description))
    if catalog.personal_scope:
        label, description = _("{title}: receive personal data"), _("Adds these fields to the events: {fields}.")
        found.append(scope(catalog.personal_scope, label, description, personal=True, implies=(catalog.read_scope,)))
    return found


def _text(text: Text) -> StrOrPromise:
    if isinstance(text, str):
        return text
    translated: StrOrPromise = lazy(
        lambda: text.get(get_language() or "en") or text.get("en") or text[min(text)], str
    )()
    return translated
