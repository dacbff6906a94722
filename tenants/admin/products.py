"""Choosing a plan's products, and showing a city only those."""

from collections.abc import Callable, Collection
from functools import wraps
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import Http404, HttpRequest
from django.utils.translation import gettext_lazy as _

from tenants import products
from tenants.isolation import default_city
from tenants.models import current_city

_ALL = "*"


def sold_here() -> list[str] | None:
    """The products of the present city's plan. None stands for all, as on the operator site."""
    return current_city().plan.products if default_city() else None


def is_shown(request: HttpRequest, module: str) -> bool:
    """Whether what this module adds to the admin is there for the request's city."""
    city = getattr(request, "city", None)
    return not products.is_switched_off(module) and (city is None or city.has_product(products.of_module(module)))


def only_where_shown(view: Callable[..., Any], module: str) -> Callable[..., Any]:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if not is_shown(request, module):
            raise Http404
        return view(request, *args, **kwargs)

    return guarded


class ProductsField(forms.MultipleChoiceField):
    """Gives a list of names, or None for all."""

    widget = forms.CheckboxSelectMultiple

    def __init__(self, held: Collection[str] | None) -> None:
        names = [*products.titles, *(name for name in held or () if name not in products.titles)]
        super().__init__(
            label=_("Products"),
            help_text=_("A city sees only these. Its data in the others stays, and their webhooks are held."),
            required=False,
            choices=[(_ALL, _("All, also those added later")), *((name, _label(name)) for name in names)],
        )

    def prepare_value(self, value: Any) -> Any:
        return [_ALL] if value is None else value

    def clean(self, value: Any) -> list[str] | None:
        ticked = set(super().clean(value))
        if _ALL in ticked and len(ticked) > 1:
            raise ValidationError(_("Tick either all products or single ones."))
        return None if _ALL in ticked else sorted(ticked)


def describe(sold: Collection[str] | None) -> str:
    return str(_("All") if sold is None else ", ".join(map(_label, sold)) or _("None"))


def _label(name: str) -> str:
    return products.title(name) if name in products.titles else _("%(name)s (switched off)") % {"name": name}
