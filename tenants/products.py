"""The products that run here, and which of them a plan includes. Each catalogue registers one at start-up."""

from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise


class Product(NamedTuple):
    """An entry of the setting STADTTOR_PRODUCTS."""

    catalog: Path
    app: str | None
    is_on: bool = True


titles: dict[str, StrOrPromise] = {}
"""Of the products that run, by their names."""
of_app: dict[str, str] = {}
"""The product's name, by the name of its Django app."""


def title(name: str) -> str:
    """A plan may still name a product that is switched off."""
    return str(titles.get(name, name))


def includes(sold: Collection[str] | None, product: str | None) -> bool:
    """`sold` is a plan's products, or None for all. What belongs to no product comes with every plan."""
    return sold is None or product is None or product in sold


@cache
def of_module(module: str) -> str | None:
    """The product whose app this module is a part of."""
    return next((product for app, product in of_app.items() if _is_part(module, app)), None)


def is_switched_off(module: str) -> bool:
    """By the module and not by the product's name, which the operator's own catalogue may have taken over."""
    return any(one.app and not one.is_on and _is_part(module, one.app) for one in settings.STADTTOR_PRODUCTS)


def _is_part(module: str, app: str) -> bool:
    return f"{module}.".startswith(f"{app}.")


def checked(names: object, *, held: Collection[str] = ()) -> list[str]:
    """A plan's products, sorted. One that is `held` may stay while it is switched off."""
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValidationError({"products": _("Expected a list of product names.")})
    if unknown := sorted(set(names).difference(titles, held)):
        message = _("Unknown product “%(unknown)s”. The products are: %(known)s.")
        known = ", ".join(sorted(titles)) or "–"
        raise ValidationError({"products": message % {"unknown": unknown[0][:100], "known": known}})
    return sorted(set(names))
