"""What an import has to say."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.core.exceptions import ValidationError
from rest_framework import serializers

from apikeys.api.errors import messages_by_field


class Remark(NamedTuple):
    line: int
    message: str

    def __str__(self) -> str:
        # Parts of it come from the file, and must not steer the terminal.
        return f"line {self.line}: {''.join(c if c.isprintable() else ' ' for c in self.message)}"


class FollowsFromAnother(Exception):
    """The line needs a city or an application whose own line has an error. That one is reported."""


class Report:
    def __init__(self) -> None:
        self.errors: list[Remark] = []
        self.warnings: list[Remark] = []
        self.new: Counter[str] = Counter()
        self.existing: Counter[str] = Counter()

    @contextmanager
    def checking(self, line: int) -> Iterator[None]:
        """A refusal ends the block, and is noted for the line."""
        try:
            yield
        except (ValidationError, serializers.ValidationError) as error:
            for name, messages in messages_by_field(error).items():
                prefix = "" if name == "non_field_errors" else f"{name}: "
                self.errors += [Remark(line, prefix + message) for message in messages]
        except FollowsFromAnother:
            pass

    def warn(self, line: int, message: str) -> None:
        self.warnings.append(Remark(line, message))

    def warn_of_differences(self, line: int, **differs: bool) -> None:
        if names := [name for name, is_different in differs.items() if is_different]:
            self.warn(line, f"This exists here and stays as it is, although it differs in: {', '.join(names)}.")
