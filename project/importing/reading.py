"""From the file to its lines, by kind. So a line may refer to one that follows it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError

from apikeys import payloads
from project.importing.report import Report
from tenants.portability.tables import Progress

MAX_LINE_LENGTH = 1_000_000


class Line(NamedTuple):
    number: int
    text: bytes
    """Parsed again when its turn comes, since the text takes a fraction of the memory."""


@dataclass
class Contents:
    lines: dict[str, list[Line]]
    slugs: set[str] = field(default_factory=set)
    """Of every city that a line names."""


def read(path: Path, kinds: Collection[str], report: Report, progress: Progress) -> Contents:
    contents = Contents({kind: [] for kind in kinds})
    for line in _lines_of(path):
        with report.checking(line.number):
            values = parse(line)
            if not isinstance(kind := values.get("object"), str) or kind not in kinds:
                raise ValidationError({"object": f"Give one of: {', '.join(kinds)}."})
            contents.lines[kind].append(line)
            contents.slugs.add(str(values.get("slug" if kind == "city" else "city")).strip())
        progress("Lines read", line.number)
    return contents


def parse(line: Line) -> dict[str, Any]:
    if not line.text.startswith(b"{"):
        raise ValidationError("A line must be one JSON object, and begin with {.")
    values: dict[str, Any] = payloads.decode(line.text)
    return values


def _lines_of(path: Path) -> Iterator[Line]:
    """What is wrong with the file as a whole is said once, and not for each line."""
    is_empty = True
    try:
        with path.open(encoding="utf-8", errors="surrogateescape") as file:
            for number, text in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
                if line := _checked(number, text, is_first=is_empty):
                    is_empty = False
                    yield Line(number, line)
    except OSError as error:
        raise ValidationError(f"Cannot read {path}: {error.strerror}.") from None
    if is_empty:
        raise ValidationError(f"{path} is empty.")


def _checked(number: int, text: str, *, is_first: bool) -> bytes:
    try:
        line = text.removeprefix("\ufeff").strip().encode()  # files that were joined have a mark in the middle
    except UnicodeEncodeError:
        raise ValidationError(f"line {number}: This is not UTF-8. Save the file as UTF-8.") from None
    if is_first and (line.startswith(b"[") or line == b"{"):
        raise ValidationError(f"line {number}: Write one whole JSON object on each line, with no list around them.")
    if len(text.removesuffix("\n")) > MAX_LINE_LENGTH:
        raise ValidationError(f"line {number}: A line may have at most {MAX_LINE_LENGTH:,} characters.")
    return line
