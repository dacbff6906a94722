"""The fields for what an endpoint gets, how fast and in which shape."""

import json
from collections import Counter
from typing import Any

import msgspec
from django import forms
from django.utils.translation import gettext_lazy as _

from apikeys import payloads
from webhooks.endpoints.options import MAX_BATCH_SIZE, MAX_PER_MINUTE
from webhooks.models import Endpoint


def _refuse_repeated_names(entries: list[tuple[str, Any]]) -> None:
    """JSON would keep only the last, so a filter with one line for each district would lose all others unseen."""
    for name, count in Counter(name for name, _value in entries).items():
        if count > 1:
            text = _("“%(name)s” is there more than once. Write it once, with all its values or conditions.")
            raise forms.ValidationError(text % {"name": name[:100]})


def _refuse_constant(name: str) -> None:
    """Python's parser takes NaN and Infinity, which are not JSON."""
    text = _("%(name)s is not a JSON value. If it is meant as text, put it in quotation marks.")
    raise forms.ValidationError(text % {"name": name})


class JsonText(forms.CharField):
    """Says where a mistake is by line and column, as someone who typed it needs."""

    def __init__(self, rows: int, **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "class": "json", "spellcheck": "false", "autocomplete": "off"})
        super().__init__(required=False, max_length=200_000, widget=widget, **options)

    def validate(self, value: str) -> None:
        try:
            json.loads(
                value or "{}", parse_int=str, parse_constant=_refuse_constant, object_pairs_hook=_refuse_repeated_names
            )
        except RecursionError:
            payloads.decode(value)  # which names the limit
        except json.JSONDecodeError as error:
            text = _(
                "This is not valid JSON, from line %(line)d, character %(column)d on. "
                "Check the commas and brackets there, and that the quotation marks are straight ones."
            )
            raise forms.ValidationError(text % {"line": error.lineno, "column": error.colno}) from error


class OptionFields(forms.Form):
    filter = JsonText(
        3,
        label=_("Filter"),
        help_text=_(
            'Sends only events whose data meet every entry, as in {"data.district": ["Nord", "Ost"], "data.amount": '
            '{"gte": 1000}}. The conditions are gt (more than), gte (at least), lt (less than), lte (at most), prefix '
            "and exists. A filter does not limit access: an application's keys still read all events in the feed."
        ),
    )
    template = JsonText(
        5,
        label=_("Template"),
        help_text=_(
            'For a receiver that expects JSON of its own shape, as in {"text": "{{description}}", "sum": '
            '"{{data.amount}}"}. There are also {{id}}, {{type}}, {{created_at}} and {{city}}.'
        ),
    )
    ordered = forms.BooleanField(
        label=_("Send in order"),
        required=False,
        help_text=_(
            "One after the other. An event that does not arrive holds up all later ones until it does, or you skip it."
        ),
    )
    max_per_minute = forms.IntegerField(
        label=_("Requests per minute, at most"),
        required=False,
        min_value=1,
        max_value=MAX_PER_MINUTE,
        help_text=_("For a receiver that cannot take more. The other events wait, and none is lost."),
    )
    batch_size = forms.IntegerField(
        label=_("Events per request, at most"),
        required=False,
        min_value=1,
        max_value=MAX_BATCH_SIZE,
        help_text=_("With more than 1, the receiver always gets a list of events. Ask the vendor first."),
    )

    def clean_filter(self) -> Any:
        return payloads.decode(self.cleaned_data["filter"] or "{}")

    def clean_batch_size(self) -> int:
        return self.cleaned_data["batch_size"] or 1


def stored_options(endpoint: Endpoint) -> dict[str, Any]:
    """As the fields show them."""
    return {
        "filter": filter_as_text(endpoint.filter),
        "template": endpoint.template and msgspec.json.format(endpoint.template),
        "ordered": endpoint.ordered,
        "max_per_minute": endpoint.max_per_minute,
        "batch_size": endpoint.batch_size if endpoint.batch_size > 1 else None,
    }


def filter_as_text(filter: dict[str, Any]) -> str:
    """Sorted, since PostgreSQL does not keep the order."""
    return json.dumps(filter, ensure_ascii=False, sort_keys=True) if filter else ""
