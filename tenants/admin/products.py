"""Choosing and showing a plan's products."""

from collections.abc import Collection
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _

from tenants import products

_ALL = "*"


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
