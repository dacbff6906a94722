"""Reads catalogues from JSON files. docs/extending.md describes the format."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import jsonschema_rs
import msgspec
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.utils.functional import lazy
from django.utils.text import format_lazy
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys import scopes
from tenants import products
from tenants.errors import in_one_line
from webhooks.events.catalog import TEST_TYPE, Catalog, EventType, catalogs, ending_types, event_types
from webhooks.scopes import SCOPES

Text = str | Annotated[dict[str, str], msgspec.Meta(min_length=1)]
TypeName = Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_]*(\.[a-z0-9_]+)+\Z", max_length=100)]
ScopeName = Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_-]*(:[a-z0-9_-]+)+\Z", max_length=100)]

_HOW_TO_FREE = ". A built-in product that STADTTOR_PRODUCTS leaves out frees its names."


class TypeEntry(msgspec.Struct, forbid_unknown_fields=True):
    name: TypeName
    description: Text
    example: dict[str, Any]
    schema: dict[str, Any] | None = None
    live_only: bool = False
    ended_by: tuple[str, ...] = ()


class ScopeEntry(msgspec.Struct, forbid_unknown_fields=True):
    name: ScopeName
    label: Text
    description: Text
    implies: tuple[str, ...] = ()
    personal: bool = False


class CatalogFile(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(pattern=r"^[a-z][a-z0-9_-]*\Z")]
    title: Text
    scopes: tuple[ScopeEntry, ...] = ()
    read_scope: ScopeName | None = None
    types: tuple[TypeEntry, ...] = ()
    write_scope: ScopeName | None = None
    personal_scope: ScopeName | None = None
    personal_fields: tuple[str, ...] = ()
    labels: dict[str, Text] = msgspec.field(default_factory=dict)
    schema: dict[str, Any] = msgspec.field(default_factory=lambda: {"type": "object"})
    """For the types that have none of their own."""


def load_all() -> None:
    for product in settings.STADTTOR_PRODUCTS:
        if product.is_on:
            name = load_file(product.catalog)
            if product.app:
                products.of_app[product.app] = name
    if settings.STADTTOR_CATALOG_DIR:
        load_folder(settings.STADTTOR_CATALOG_DIR)


def load_folder(folder: Path) -> None:
    for path in sorted(folder.glob("[!.]*.[jJ][sS][oO][nN]")):
        load_file(path)


def load_file(path: Path) -> str:
    """Gives the name of its product."""
    try:
        file = msgspec.convert(json.loads(path.read_bytes()), CatalogFile)
        _register(file)
    except (OSError, ValueError) as error:
        raise ImproperlyConfigured(f"The catalogue {path} is not usable: {error}") from error
    return file.name


def _register(file: CatalogFile) -> None:
    if file.name in products.titles:
        raise ValueError(f"there already is a catalogue named {file.name}{_HOW_TO_FREE}")
    if not (file.types or file.scopes):
        raise ValueError("it needs types or scopes")
    if not file.read_scope and (file.types or file.write_scope or file.personal_scope):
        raise ValueError("types, write_scope and personal_scope need a read_scope")
    if bool(file.personal_scope) != bool(file.personal_fields):
        raise ValueError("personal_scope and personal_fields go together")
    title, defaults = _text(file.title), []
    if file.read_scope:
        labels = {name: _text(text) for name, text in file.labels.items()}
        catalog = Catalog(
            file.name, title, file.read_scope, file.write_scope, file.personal_scope, file.personal_fields, labels
        )
        _register_types(catalog, file)
        defaults = _event_scopes(catalog)
    scopes.registry.update(_own_scopes(file, defaults))
    if file.write_scope:
        scopes.publishing.add(file.write_scope)
    products.titles[file.name] = title


def _register_types(catalog: Catalog, file: CatalogFile) -> None:
    for entry in file.types:
        if entry.name in event_types or entry.name == TEST_TYPE:
            raise ValueError(f"the type {entry.name} is already defined{_HOW_TO_FREE}")
        _check_endings(entry, file)
        ending_types.update(entry.ended_by)
        event_types[entry.name] = _event_type(catalog, entry, entry.schema or file.schema)
    if file.types:
        catalogs[file.name] = catalog


def _own_scopes(file: CatalogFile, defaults: list[scopes.Scope]) -> dict[str, scopes.Scope]:
    """An entry in `scopes`, or the product's app, may describe one of the events' scopes in its own words."""
    listed = [scopes.Scope(s.name, _text(s.label), _text(s.description), s.implies, s.personal) for s in file.scopes]
    for group in (defaults, listed):
        names = [scope.name for scope in group]
        for name in names:
            if names.count(name) > 1 or _is_taken(name, file.name, shared=group is defaults):
                raise ValueError(
                    f"its scope {name} must differ from its others and from those that exist{_HOW_TO_FREE}"
                )
    own = {scope.name: scope for scope in listed}
    for default in defaults:
        given = own.get(default.name) or scopes.registry.get(default.name, default)
        implies = tuple(dict.fromkeys((*given.implies, *default.implies)))
        own[default.name] = replace(given, implies=implies, personal=given.personal or default.personal)
    for scope in listed:
        _check_implied(own[scope.name], own, file.write_scope)
    return {name: replace(scope, product=file.name) for name, scope in own.items()}


def _is_taken(name: str, product: str, *, shared: bool) -> bool:
    """`shared` allows a scope that an app has registered itself, to guard its routes with it too."""
    known = scopes.registry.get(name)
    return known is not None and (not shared or known in SCOPES or known.product not in (None, product))


def _check_implied(scope: scopes.Scope, own: dict[str, scopes.Scope], write_scope: str | None) -> None:
    for name in scope.implies:
        if name not in own:
            raise ValueError(f"{scope.name} implies {name}, which is no scope of this catalogue")
        if name == write_scope:
            raise ValueError(f"{scope.name} implies the write_scope, which only the operator grants")
        if own[name].personal and not scope.personal:
            raise ValueError(f"{scope.name} implies the personal scope {name}, so it must be personal too")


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


def _event_scopes(catalog: Catalog) -> list[scopes.Scope]:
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
