"""The scopes that exist. Apps and event catalogues register theirs at start-up."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise


@dataclass(frozen=True)
class Scope:
    name: str
    label: StrOrPromise
    description: StrOrPromise
    """Tells city staff what the scope really exposes."""
    implies: tuple[str, ...] = ()
    personal: bool = False
    """Needs a data processing agreement, and has no effect once that ends."""


registry: dict[str, Scope] = {}
publishing: set[str] = set()
"""The catalogues' write scopes. Events go out under the operator's signature, so only it grants these to a live key."""


class MissingScope(Exception):
    """The caller's key lacks a scope. Where any of several would do, all are named."""

    def __init__(self, *names: str) -> None:
        super().__init__(" or ".join(names))
        self.names = names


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


def any_personal(names: Iterable[str]) -> bool:
    return any(registry[name].personal for name in names if name in registry)
