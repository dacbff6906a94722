"""What the four kinds of line share."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar
from uuid import UUID

from django.core.exceptions import ValidationError

from apikeys import payloads
from apikeys.api.fields import InputSerializer
from project.importing.batches import BATCH, batches_of
from project.importing.pending import Pending
from project.importing.reading import Line, parse
from project.importing.report import Report
from tenants.encryption.digests import digest
from tenants.portability.tables import Progress

Values = dict[str, Any]

_NEVER_GUESSED = {"active", "livemode", "status", "events"}
"""Null could mean "off" or "none" for these, which is the opposite of their default."""


class Kind:
    """Checks the lines of one kind as the operator API checks a request, and adds their rows to `pending`."""

    name: ClassVar[str]
    plural: ClassVar[str]
    takes: ClassVar[type[InputSerializer]]

    def __init__(self, pending: Pending, report: Report) -> None:
        self.pending, self.report = pending, report
        self._first_lines: dict[Hashable, Line] = {}
        self._form = self.takes()  # one for all lines, since building its fields takes longer than checking a line
        optional = {name for name, field in self._form.fields.items() if not field.required}
        self._null_is_absent = optional - _NEVER_GUESSED

    def check(self, lines: Sequence[Line], progress: Progress) -> None:
        for done, batch in enumerate(batches_of(lines)):
            valid = []
            for line in batch:
                given = self._given_in(line)
                self.mention(given)
                with self.report.checking(line.number):
                    valid.append((line, dict(self._form.run_validation(given))))
            self.look_up([values for _line, values in valid])
            for line, values in valid:
                with self.report.checking(line.number):
                    is_new = not self._is_repeat(line, values) and self.add(line.number, values)
                    (self.report.new if is_new else self.report.existing)[self.plural] += 1
            progress(f"Checked {self.plural}", done * BATCH + len(batch))
        self._first_lines.clear()

    def mention(self, given: Values) -> None:
        """Sees each line before it is checked."""

    def look_up(self, batch: Sequence[Values]) -> None:
        """Loads what `add` needs for these lines."""

    def identity(self, values: Values) -> Hashable:
        """Two lines with the same identity are about the same thing."""
        raise NotImplementedError

    def add(self, line: int, values: Values) -> bool:
        """False if it exists."""
        raise NotImplementedError

    def _given_in(self, line: Line) -> Values:
        """A database's export writes null for each empty column."""
        given = parse(line)
        del given["object"]
        return {name: value for name, value in given.items() if not (value is None and name in self._null_is_absent)}

    def _is_repeat(self, line: Line, values: Values) -> bool:
        first = self._first_lines.setdefault(self.identity(values), line)
        if first is line:
            return False
        earlier, present = parse(first), parse(line)
        if differing := sorted(name for name in earlier | present if earlier.get(name) != present.get(name)):
            raise ValidationError(f"Line {first.number} has the same {self.name}, with another {', '.join(differing)}.")
        return True


def id_for(*identity: object) -> UUID:
    """The same line gives the same id, by which a repeat knows what has been renamed, moved or deleted since.

    It is keyed, because a URL may hold a token. It is a version 8 UUID that sorts before every id from `new_id`.
    """
    bits = int(digest("stadttor.import", payloads.encode(identity)), 16)
    return UUID(int=8 << 76 | (bits & 0xFFF) << 64 | 2 << 62 | (bits >> 12) % (1 << 62))
