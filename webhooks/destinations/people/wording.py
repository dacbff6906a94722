"""An event in words: what happened, its fields with readable names, and where and when."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from itertools import islice
from typing import Any, NamedTuple

from django.utils import formats, translation
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from webhooks.destinations.interface import Message
from webhooks.destinations.kind import Readers
from webhooks.destinations.people.inert import inert
from webhooks.events import catalog

MAX_FACTS = 30
VALUE_LENGTH = 500
_SHORT_VALUE_LENGTH = 80
_LABEL_LENGTH = 60
_TITLE_LENGTH = 160

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d[\d:.]{0,15}(Z|[+-]\d\d:\d\d)")


class Notice(NamedTuple):
    """Each of its texts is one line, and `inert`."""

    title: str
    lines: list[str]
    footer: str

    def __str__(self) -> str:
        return "\n".join([self.title, *self.lines, self.footer])

    def translate(self, table: Mapping[int, int]) -> "Notice":
        title, *lines, footer = str(self).translate(table).split("\n")
        return Notice(title, lines, footer)


class _Fraction(str):
    """A number with the digits that it was published with."""


def notice_of(message: Message, readers: Readers, fits: Callable[[Notice], bool] = lambda notice: True) -> Notice:
    """The fullest wording that fits. Long values are shortened first, and then the last fields are left out."""
    with translation.override(readers.language):
        known = catalog.event_types.get(message.type)
        facts = list(islice(_facts(message, known, readers), MAX_FACTS + 1))
        when = _moment(datetime.fromisoformat(message.created_at), readers)
        footer = f"{inert(readers.city, _LABEL_LENGTH)} · {when} · {message.id}"
        title = inert(_title(message, known), _TITLE_LENGTH)
        for lines in _ever_shorter(facts):
            if fits(notice := Notice(title, lines, footer)):
                break
        return notice


def _title(message: Message, known: catalog.EventType | None) -> str:
    if message.type == catalog.TEST_TYPE:
        return _("This is a test. Messages arrive here.")
    title = str(known.description) if known else message.type
    return title if message.livemode else _("Test, not real: %(title)s") % {"title": title}


def _ever_shorter(facts: list[tuple[str, str]]) -> Iterator[list[str]]:
    left_out = [_("Further fields are left out.")]
    for length in (VALUE_LENGTH, _SHORT_VALUE_LENGTH):
        lines = [f"{inert(label, _LABEL_LENGTH)}: {inert(value, length)}" for label, value in facts[:MAX_FACTS]]
        yield lines + left_out if len(facts) > MAX_FACTS else lines
    for count in reversed(range(len(lines))):
        yield lines[:count] + left_out


def _facts(message: Message, known: catalog.EventType | None, readers: Readers) -> Iterator[tuple[str, str]]:
    if not known:  # without its catalogue, nobody can tell which fields are personal
        return
    data = json.loads(message.data, parse_float=_Fraction, parse_int=_Fraction)
    hidden = {"object", *known.catalog.personal_fields}  # whatever the caller has passed
    for name, value in data.items():
        if name not in hidden:
            yield from _walk(value, [name], known.catalog.labels, readers)


def _walk(
    value: Any, path: list[str], labels: Mapping[str, StrOrPromise], readers: Readers
) -> Iterator[tuple[str, str]]:
    if isinstance(value, list) and any(isinstance(one, dict | list) for one in value):
        value = {str(number): one for number, one in enumerate(value, 1)}
    if isinstance(value, dict):
        for name, one in value.items():
            yield from _walk(one, [*path, name], labels, readers)
        return
    values = value[:VALUE_LENGTH] if isinstance(value, list) else [value]
    texts = [labels.get(f"{path[-1]}={one}") or _in_words(one, readers) for one in values if one not in (None, "")]
    if texts:
        names = [labels.get(name) or capfirst(name.replace("_", " ")) for name in path]
        yield " / ".join(map(str, names)), "; ".join(map(str, texts))


def _in_words(value: str | bool, readers: Readers) -> str:
    if isinstance(value, bool):
        return _("yes") if value else _("no")
    if isinstance(value, _Fraction):
        return value.replace(".", formats.get_format("DECIMAL_SEPARATOR"))
    with suppress(ValueError, OverflowError):  # it only looks like a time
        if _MOMENT.fullmatch(value):
            return _moment(datetime.fromisoformat(value), readers)
        if _DAY.fullmatch(value):
            return formats.date_format(date.fromisoformat(value))
    return value


def _moment(moment: datetime, readers: Readers) -> str:
    with suppress(OverflowError):  # at the very ends of the calendar
        moment = moment.astimezone(readers.zone)
    return f"{formats.date_format(moment)}, {moment:%H:%M}"
