"""GTFS's field types. A parser gets stripped text, and says in a `ValueError` what it expected."""

import re
import unicodedata
from collections.abc import Callable, Container
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any, TypeVar

from django.utils.translation import gettext as _

from project.transit.models.timetable import CODE_LENGTH
from project.transit.timetable.clock import parse_time
from tenants.models import time_zones

T = TypeVar("T")

# What data frames, databases and spreadsheets write for a gap. "NA" and "None" could also be somebody's text.
_GAPS_IN_TEXT = frozenset({"", "nan", "NaN", "NaT", "<NA>", "NULL", "\\N", "#N/A", "#NV"})
GAPS = _GAPS_IN_TEXT | {"NA", "N/A", "None", "null"}

_WHOLE = re.compile(r"([0-9]+)\.0+")  # data frames write whole numbers as 1.0 once a column has gaps
_EXPONENT = re.compile(r"[0-9](\.[0-9]{1,20})?[eE]\+?[0-9]{1,2}")  # R writes 100000 as 1e+05
_TRUTHS = {"true": "1", "wahr": "1", "false": "0", "falsch": "0"}
_DAY = re.compile(r"([0-9]{4})([-/]?)([0-9]{2})\2([0-9]{2})(?:[ T]00:00(?::00(?:\.0+)?)?)?")
_DAYS_AND_TIME = re.compile(r"([0-9]) days?,? (.+)")
_HALF_DAY = re.compile(r"(0?[1-9]|1[0-2])(:[0-9:]+)\s?([AP])M", re.IGNORECASE)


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


def given(value: str) -> str:
    """A number or time, or nothing for a gap."""
    return "" if (value := value.strip()) in GAPS else value


def text(value: str) -> str:
    """macOS may store "ü" as two characters, which a search for the typed one would not find."""
    return "" if value in _GAPS_IN_TEXT else unicodedata.normalize("NFC", value)


def label(value: str) -> str:
    """Text that is often a number, such as a platform's."""
    return found[1] if (found := _WHOLE.fullmatch(value)) else text(value)


def meant(reference: str, known: Container[str | None]) -> str:
    """The id that a reference means: itself if there is such an id, else as it was before a data frame rewrote it."""
    if reference in known:
        return reference
    if reference in GAPS:
        return ""
    return next((spelt for spelt in (label(reference), f"{reference}.0") if spelt in known), reference)


def one_of(known: Container[str | None], file: str, reference: str) -> str:
    """The id that a reference means, which must be among those of that file."""
    if (found := meant(reference, known)) not in known:
        raise ValueError(_("There is no such id in %(file)s.") % {"file": file})
    return found


def _digits(number: str) -> str:
    return label(f"{Decimal(number):f}" if _EXPONENT.fullmatch(number) else number)


def whole(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if re.fullmatch(r"[0-9]{1,10}", digits := _digits(text)) and lowest <= int(digits) <= highest:
            return int(digits)
        raise ValueError(_("Expected a whole number from %(low)d to %(high)d.") % {"low": lowest, "high": highest})

    return parse


natural = whole(0, 2**31 - 2)


def flag(text: str) -> bool:
    return bool(whole(0, 1)(_TRUTHS.get(text.lower(), text)))


def time(text: str) -> int:
    """Seconds of the service day. Spreadsheets also write 1:30:00 PM, and data frames 1 days 00:05:00."""
    days = 0
    if found := _DAYS_AND_TIME.fullmatch(text):
        days, text = int(found[1]), found[2]
    elif found := _HALF_DAY.fullmatch(text):
        text = f"{int(found[1]) % 12 + 12 * (found[3].upper() == 'P')}{found[2]}"
    return days * 24 * 3600 + parse_time(re.sub(r"\.0+$", "", text))


def degrees(limit: int) -> Callable[[str], float]:
    def parse(text: str) -> float:
        with suppress(ValueError):
            if abs(value := float(text)) <= limit:
                return value
        raise ValueError(_("Expected degrees from -%(limit)d to %(limit)d, with a decimal point.") % {"limit": limit})

    return parse


def day(text: str) -> date:
    if found := _DAY.fullmatch(_digits(text)):
        with suppress(ValueError):
            return date(int(found[1]), int(found[3]), int(found[4]))
    raise ValueError(_("Expected a date such as 20270131."))


def color(text: str) -> str:
    if (text := label(text)).isdecimal() and len(text) != 3:  # three digits may be CSS's short form
        text = text.zfill(6)  # it was taken for a number, and lost its leading zeros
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
