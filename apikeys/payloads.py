"""JSON as the product reads and writes it: order and numbers are kept, and what no receiver could parse is refused."""

import math
from decimal import Decimal
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from django.utils.functional import Promise
from django.utils.translation import gettext as _

MAX_DEPTH = 64


def _as_text(value: Any) -> str:
    if isinstance(value, str | Promise):  # such as DRF's ErrorDetail, or a lazy translation
        return str.__str__(str(value))
    raise TypeError(f"{type(value).__name__} is not a JSON value")


# A Decimal keeps the digits that a float would round away.
_decoder = msgspec.json.Decoder(float_hook=Decimal)
read = _decoder.decode
"""For JSON that the product itself has stored. `decode` is for what comes from outside."""
encode = msgspec.json.Encoder(decimal_format="number", enc_hook=_as_text).encode


def decode(text: bytes | str, *, depth: int = MAX_DEPTH) -> Any:
    try:
        value = _decoder.decode(text)
    except RecursionError:
        raise _too_deep() from None
    except (ValueError, ArithmeticError) as error:
        raise ValidationError(_("Not valid UTF-8 JSON: %(cause)s") % {"cause": error}) from error
    check(value, depth)
    return value


class _Unfit(Exception):
    def __init__(self, message: str) -> None:
        self.message = message
        self.path: list[str] = []


def check(value: Any, depth: int = MAX_DEPTH) -> None:
    try:
        _check(value, depth)
    except _Unfit as unfit:
        place = " " + _("See %(field)s.") % {"field": ".".join(unfit.path)[:200]} if unfit.path else ""
        raise ValidationError(unfit.message + place) from None


def _check(value: Any, depth: int) -> None:
    if isinstance(value, str):
        if "\0" in value:
            raise _Unfit(_("Text must not contain the NUL character."))
    elif isinstance(value, dict | list | tuple):
        if not depth:
            raise _too_deep()
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            if type(item) is not str or "\0" in item:  # spares most values a call
                try:
                    _check(item, depth - 1)
                except _Unfit as unfit:
                    steps = value.items() if isinstance(value, dict) else enumerate(value)
                    # A name that is itself at fault has no step, so the message never holds a NUL.
                    unfit.path[:0] = [str(step) for step, one in steps if one is item and "\0" not in str(step)][:1]
                    raise
    elif isinstance(value, float | Decimal) and not math.isfinite(value):
        raise _Unfit(_("A number is outside the range of a 64-bit float."))


def _too_deep() -> ValidationError:
    return ValidationError(_("JSON may be nested at most %(n)d levels deep.") % {"n": MAX_DEPTH})
