"""Notices that something has changed between showing a form and sending it, which saving would undo unseen."""

from collections.abc import Container, Mapping
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import translation
from django.utils.crypto import salted_hmac
from django.utils.http import urlencode
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


class Shown:
    """A digest of each stored value that a page shows. As text, it travels with the form in a hidden input."""

    def __init__(self, form: forms.BaseForm, facts: Mapping[StrOrPromise, object]) -> None:
        with translation.override(None):  # the reader's language is no change
            parts = {field.name: (field.label, _stored_value(field)) for field in form if _shows_stored_value(field)}
            parts |= {name: (_("the table's rows"), rows.initial) for name, rows in _formsets_of(form).items()}
            parts |= {f"fact-{_digest(str(label))}": (label, str(value)) for label, value in facts.items()}
            self._digests = {name: _digest(repr(value)) for name, (_label, value) in parts.items()}
        self._labels = {name: label for name, (label, _value) in parts.items()}

    def __str__(self) -> str:
        return urlencode(self._digests) or "-"

    def changed_since(self, earlier: str) -> dict[str, str]:
        """The label of each part that is new or different, by its name."""
        digests = QueryDict(earlier)
        changed = [name for name, digest in self._digests.items() if earlier and digests.get(name) != digest]
        return {name: str(capfirst(self._labels[name])) for name in changed}


def keep_entries(sent: forms.BaseForm, fresh: forms.BaseForm, but: Container[str]) -> None:
    """Have the fresh form show what the person entered, except in the named parts."""
    for field in fresh:
        if field.name in sent.fields and field.name not in but and not field.is_hidden:
            field.value = sent[field.name].value  # type: ignore[method-assign]
    for name, rows in _formsets_of(sent).items():
        if name not in but:
            setattr(fresh, name, rows)


def _shows_stored_value(field: forms.BoundField) -> bool:
    """A callable initial value, such as today's date, is only a proposal."""
    return not (field.is_hidden or callable(field.form.initial.get(field.name, field.field.initial)))


def _stored_value(field: forms.BoundField) -> Any:
    """As its widget shows it, so that a form which proposes the present minute can be sent."""
    value = field.field.prepare_value(field.initial)
    if isinstance(value, list | tuple | set | frozenset):
        return sorted(map(str, value))
    return value if isinstance(value, bool) else field.field.widget.format_value(value)


def _formsets_of(form: forms.BaseForm) -> dict[str, Any]:
    return {name: value for name, value in vars(form).items() if isinstance(value, forms.BaseFormSet)}


def _digest(text: str) -> str:
    return salted_hmac("tenants.shown", text, algorithm="sha256").hexdigest()[:12]
