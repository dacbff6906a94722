"""An endpoint's filter: which events of its types make a delivery."""

import operator
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import lru_cache
from itertools import product
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from apikeys import payloads
from webhooks.events import catalog, fields

MAX_BYTES = 8192
MAX_ENTRIES = 20
_COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
OPERATORS = (*_COMPARISONS, "prefix", "exists")
_NUMBERS = (int, float, Decimal)
_sorted_json = msgspec.json.Encoder(decimal_format="number", order="sorted").encode

Test = Callable[[Any], bool]


def check_filter(filter: Any, events: Iterable[str] = (catalog.EVERYTHING,)) -> dict[str, Any]:
    """The filter as it is stored. `events` are the endpoint's patterns, which decide what is personal."""
    if not isinstance(filter, dict):
        raise ValidationError(_('A filter is a JSON object, such as {"data.district": ["Nord"]}.'))
    if len(filter) > MAX_ENTRIES:
        raise ValidationError(_("A filter may have at most %(n)d entries.") % {"n": MAX_ENTRIES})
    payloads.check(filter)
    if len(payloads.encode(filter)) > MAX_BYTES:
        raise ValidationError(_("A filter may be at most %(n)d bytes of JSON.") % {"n": MAX_BYTES})
    patterns = list(events)
    types = [known for known in catalog.webhook_types() if catalog.matches(patterns, known.name)]
    personal = {name for known in types for name in known.catalog.personal_fields}
    return {name: _checked_entry(name, condition, personal) for name, condition in filter.items()}


def _checked_entry(name: str, condition: Any, personal: set[str]) -> Any:
    try:
        if not (path := fields.path_of(name)):
            raise ValidationError(_("A filter names fields of the event's data, such as data.district."))
        if path[0] in personal:
            raise ValidationError(_("This is a personal field, which a filter must not use."))
        if isinstance(condition, list) and condition:
            return [_checked_value(value) for value in condition]
        if isinstance(condition, dict) and condition:
            if condition.get("exists") is False and len(condition) > 1:
                raise ValidationError(_("A field that does not exist can meet no other condition."))
            checked = {key: _checked_operand(key, operand) for key, operand in condition.items()}
            if _contradicts_itself(checked):
                raise ValidationError(_("No value can meet all of these conditions, so no event would be sent."))
            return checked
        raise ValidationError(_('Give a list of values, such as ["Nord"], or a condition, such as {"gte": 1000}.'))
    except ValidationError as error:
        raise ValidationError(f"{name[:100]}: {error.messages[0]}") from error


def _contradicts_itself(condition: Mapping[str, Any]) -> bool:
    """It wants both text and a number, or its range is empty."""
    if len({isinstance(operand, str) for key, operand in condition.items() if key != "exists"}) > 1:
        return True
    return any(
        condition[low] > condition[high] or (condition[low] == condition[high] and (low, high) != ("gte", "lte"))
        for low, high in product(condition.keys() & {"gt", "gte"}, condition.keys() & {"lt", "lte"})
    )


def _checked_operand(key: str, operand: Any) -> Any:
    if key not in OPERATORS:
        message = _("Unknown condition “%(name)s”. There are %(known)s.")
        raise ValidationError(message % {"name": key[:100], "known": ", ".join(OPERATORS)})
    if key == "exists" and not isinstance(operand, bool):
        raise ValidationError(_("“exists” takes true or false."))
    if key == "prefix" and not isinstance(operand, str):
        raise ValidationError(_("“prefix” takes text."))
    if key in _COMPARISONS and type(operand) not in (*_NUMBERS, str):
        raise ValidationError(_("“%(name)s” takes a number or text.") % {"name": key})
    return _checked_value(operand)


def _checked_value(value: Any) -> Any:
    if isinstance(value, dict | list):
        raise ValidationError(_("A listed value must be text, a number, true, false or null."))
    if isinstance(value, Decimal):  # the column takes floats
        if Decimal(repr(float(value))) != value:
            raise ValidationError(_("A number with a decimal point may have at most 15 digits."))
        return float(value)
    return value


def are_alike(one: Any, other: Any) -> bool:
    """Compared as sorted JSON: Python takes [1] and [True] for equal, and PostgreSQL does not keep the order."""
    return _sorted_json(one) == _sorted_json(other)


def matches(filter: Mapping[str, Any], event_type: str, data: Mapping[str, Any]) -> bool:
    """Whether such an event would make a delivery. Personal fields count as missing."""
    text = fields.without_personal(event_type, payloads.encode(data).decode())
    return compiled(payloads.encode(filter).decode())(payloads.read(text))


@lru_cache(maxsize=4096)
def compiled(stored: str) -> Test:
    """The test for decoded data without personal fields, from a filter's JSON text."""
    entries = [
        (fields.path_of(name) or (), test)
        for name, condition in payloads.read(stored).items()
        for test in ([_one_of(condition)] if isinstance(condition, list) else map(_test_for, condition.items()))
    ]
    return lambda data: all(test(fields.value_at(data, path)) for path, test in entries)


def _one_of(values: list[Any]) -> Test:
    listed = {(isinstance(value, bool), value) for value in values}  # Python takes true for 1, and JSON does not
    return lambda value: not isinstance(value, dict | list) and (isinstance(value, bool), value) in listed


def _test_for(condition: tuple[str, Any]) -> Test:
    key, operand = condition
    if key == "exists":
        return lambda value: (value is not fields.MISSING) is operand
    if key == "prefix":
        return lambda value: isinstance(value, str) and value.startswith(operand)
    comparable = (str,) if isinstance(operand, str) else _NUMBERS
    return lambda value: type(value) in comparable and _COMPARISONS[key](value, operand)
