"""The scopes that exist. Apps and event catalogues register theirs at start-up."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from tenants import products


@dataclass(frozen=True)
class Scope:
    name: str
    label: StrOrPromise
    description: StrOrPromise
    """Tells city staff what the scope really exposes."""
    implies: tuple[str, ...] = ()
    personal: bool = False
    """Needs a data processing agreement, and has no effect once that ends."""
    product: str | None = None
    """With one, the scope is offered and has effect only where the city's plan includes that product."""


registry: dict[str, Scope] = {}
publishing: set[str] = set()
"""The catalogues' write scopes. Events go out under the operator's signature, so only it grants these to a live key."""


class MissingScope(Exception):
    """The caller's key lacks a scope. Where any of several would do, all are named."""

    def __init__(self, *names: str) -> None:
        super().__init__(" or ".join(names))
        self.names = names


class NotEntitled(Exception):
    """The city's plan does not include what the caller asks for."""

    @classmethod
    def to(cls, product: str | None) -> "NotEntitled":
        return cls(f"The city's plan does not include the product {product}.")


def register(*scopes: Scope) -> None:
    for scope in scopes:
        if scope.name in registry:
            raise ImproperlyConfigured(f"The scope {scope.name} is already defined.")
        registry[scope.name] = scope


def complete(names: Iterable[str], *, held: Iterable[str] = ()) -> list[str]:
    """The scopes, checked and sorted, with those that they imply. One that is `held` may outlive its catalogue."""
    granted = set(names)
    if unknown := sorted(granted.difference(registry, held)):
        message = _("Unknown scope %(unknown)s. The scopes are: %(known)s.")
        raise ValidationError(
            {"scopes": message % {"unknown": ", ".join(unknown), "known": ", ".join(sorted(registry))}}
        )
    while implied := {one for name in granted & registry.keys() for one in registry[name].implies} - granted:
        granted |= implied
    return sorted(granted)


def effective(names: Iterable[str], *, has_agreement: bool) -> frozenset[str]:
    return frozenset(n for n in names if n in registry and (has_agreement or not registry[n].personal))


def in_plan(names: Iterable[str], sold: Collection[str] | None) -> frozenset[str]:
    """Without the scopes of products that a plan lacks. `sold` is its products, or None for all."""
    if sold is None:
        return frozenset(names)
    return frozenset(n for n in names if n not in registry or products.includes(sold, registry[n].product))


def reserved_to_operator(names: Iterable[str], approved: Iterable[str]) -> set[str]:
    """Those that only the operator grants a live key. One that it approved stays so while its product is off."""
    return publishing.union(set(approved).difference(registry)).intersection(names)


def any_personal(names: Iterable[str]) -> bool:
    return any(registry[name].personal for name in names if name in registry)
