"""GTFS's field types. A parser gets stripped text, and says in a `ValueError` what it expected."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from project.transit.models.timetable import CODE_LENGTH
from tenants.models import time_zones

T = TypeVar("T")


def read(column: str, text: str, parse: Callable[[str], T]) -> T:
    """Parse a value that must be there. An error names the column and the value."""
    if not (text := text.strip()):
        raise ValueError(_("%(column)s is empty.") % {"column": column})
    try:
        return parse(text)
    except ValueError as error:
        message = _("%(column)s is “%(value)s”. %(expected)s")
        raise ValueError(message % {"column": column, "value": text[:80], "expected": error}) from None


def code(text: str) -> str:
    if len(text) > CODE_LENGTH or "\n" in text:
        raise ValueError(_("Expected an id of one line and at most 255 characters."))
    return text


def whole(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        # Data frames write whole numbers as 1.0 once a column has gaps.
        if (found := re.fullmatch(r"([0-9]{1,10})(\.0)?", text)) and lowest <= int(found[1]) <= highest:
            return int(found[1])
        raise ValueError(_("Expected a whole number from %(low)d to %(high)d.") % {"low": lowest, "high": highest})

    return parse


natural = whole(0, 2**31 - 2)


def flag(text: str) -> bool:
    return bool(whole(0, 1)(text))


def degrees(limit: int) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if abs(value := float(text)) <= limit:
                return value
        raise ValueError(_("Expected degrees from -%(limit)d to %(limit)d, with a decimal point.") % {"limit": limit})

    return parse


def day(text: str) -> date:
    if re.fullmatch(r"[0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        with suppress(ValueError):
            return date.fromisoformat(text)
    raise ValueError(_("Expected a date such as 20270131."))


def color(text: str) -> str:
    if not re.fullmatch(r"#?[0-9A-Fa-f]{6}", text):
        raise ValueError(_("Expected a colour such as 00A0E0."))
    return text.removeprefix("#")


def time_zone(text: str) -> str:
    if text not in time_zones():
        raise ValueError(_("Expected a time zone such as Europe/Berlin."))
    return text


def written(value: Any) -> Any:
    """A model's value as the csv module should write it."""
    if isinstance(value, date):
        return value.isoformat().replace("-", "")
    if isinstance(value, str):
        return value.replace("\n", " ")  # GTFS allows no line break in a value
    return int(value) if isinstance(value, bool) else value
