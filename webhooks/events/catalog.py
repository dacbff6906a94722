"""The event types that exist. `catalog_files` fills this at start-up."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise
from jsonschema_rs import Validator

from tenants import products

EVERYTHING = "*"
MAX_ID_LENGTH = 255
TEST_TYPE = "webhook.test"
TEST_DESCRIPTION = gettext_lazy("A test, sent on request to one endpoint.")


@dataclass(frozen=True)
class Catalog:
    name: str
    title: StrOrPromise
    read_scope: str
    write_scope: str | None
    """Without one, the events cannot be published over HTTP."""
    personal_scope: str | None
    personal_fields: tuple[str, ...]
    labels: Mapping[str, StrOrPromise] = field(default_factory=dict, compare=False)
    """For messages that people read: the words for a `field`, and for a `field=value`."""


@dataclass(frozen=True)
class EventType:
    name: str
    catalog: Catalog
    description: StrOrPromise
    schema: Mapping[str, Any]
    example: Mapping[str, Any]
    live_only: bool
    """Shown on the city's dashboard, and never a webhook or a feed entry."""
    ended_by: tuple[str, ...]
    """The types after which the dashboard no longer shows this one for the same `data.id`."""
    validator: Validator = field(repr=False)

    def check(self, data: Any) -> None:
        if not self.validator.is_valid(data):
            error = next(self.validator.iter_errors(data))
            raise ValidationError({".".join(["data", *map(str, error.instance_path)]): error.message})


catalogs: dict[str, Catalog] = {}
event_types: dict[str, EventType] = {}
ending_types: set[str] = set()
"""Those that some type names in its `ended_by`."""


def find_type(name: str) -> EventType:
    if name in event_types:
        return event_types[name]
    message = _("Unknown event type “%(name)s”.") % {"name": name[:100]}
    if similar := get_close_matches(name[:100], event_types, n=1):
        message += " " + _("Did you mean “%(name)s”?") % {"name": similar[0]}
    raise ValidationError({"type": message})


def types_in(sold: Collection[str] | None) -> list[EventType]:
    """`sold` is a plan's products, or None for all."""
    return [known for known in event_types.values() if products.includes(sold, known.catalog.name)]


def webhook_types(sold: Collection[str] | None = None) -> list[EventType]:
    return [known for known in (event_types.values() if sold is None else types_in(sold)) if not known.live_only]


def sample_type() -> EventType | None:
    """For the examples in the API reference and the demo. If possible, it is one that a key can publish."""
    known = webhook_types()
    return min(known, key=lambda one: (not one.catalog.write_scope, one.name != "session.started"), default=None)


def reading_scopes() -> set[str]:
    """The scopes that can be among an endpoint's maximum scopes."""
    return {scope for c in catalogs.values() for scope in (c.read_scope, c.personal_scope) if scope}


def matches(patterns: Iterable[str], name: str) -> bool:
    """A pattern is a type's name, `session.*` or `*`."""
    return any(p == name or (p.endswith("*") and name.startswith(p[:-1])) for p in patterns)


def scopes_for(patterns: Iterable[str]) -> set[str]:
    """The read scopes of the types that the patterns match."""
    wanted = list(patterns)
    return {t.catalog.read_scope for t in webhook_types() if matches(wanted, t.name)}


def named_scopes(patterns: Iterable[str]) -> set[str]:
    """The scopes of the types that were picked, as opposed to those that `*` happens to match."""
    return scopes_for(set(patterns) - {EVERYTHING})


def check_pattern(pattern: str) -> None:
    if pattern in (EVERYTHING, TEST_TYPE) or (pattern.endswith(".*") and scopes_for([pattern])):
        return
    if find_type(pattern).live_only:
        raise ValidationError(_("%(name)s only shows on the dashboard and is never sent.") % {"name": pattern})


def is_identifier(value: Any) -> bool:
    """Whether it can be stored as a `data.id` or an `external_id`."""
    return isinstance(value, str) and 0 < len(value) <= MAX_ID_LENGTH and "\0" not in value
