"""From a zip file to rows of text, refusing what is not CSV as GTFS defines it."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from pathlib import PurePosixPath
from typing import IO

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from tenants.errors import TooLarge

MAX_ZIPPED = 200_000_000
MAX_UNPACKED = 2_000_000_000
MAX_ROW = 100_000
MAX_COLUMNS = 200
MAX_LINES = 50_000_000
MAX_BLANK_LINES = 1_100_000  # a spreadsheet may save all its 1,048,576 rows
MAX_REPEATS = 100_000

_FIELD = r'(?: *+"(?:[^"]++|"")*+"\s*+|[^",]*+)'
_WELL_QUOTED = re.compile(f"{_FIELD}(?:,{_FIELD})*+")
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")  # the second stand for bytes that are not UTF-8
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError)
_TABLE_ENDING = re.compile(r"(\.txt|\.csv)+$")
_ROWS_PER_PROGRESS = 20_000


class FeedError(ValidationError):
    def __init__(self, file: str, line: int, cause: object) -> None:
        super().__init__(_("%(file)s, line %(line)d: %(cause)s") % {"file": file, "line": line, "cause": cause})


def check_size(size: int) -> None:
    if size > MAX_ZIPPED:
        raise TooLarge(_("The file is larger than the limit of 200 MB."))


class Archive:
    """The feed's files, by name. They may be inside one folder, as they are when a folder gets zipped."""

    def __init__(self, source: IO[bytes], progress: Callable[[float], None] = lambda _share: None) -> None:
        check_size(source.seek(0, io.SEEK_END))
        try:
            self._zip = zipfile.ZipFile(source)
        except (*_DAMAGE, ValueError, OSError):
            raise ValidationError(_("This is not a zip file, or it is damaged.")) from None
        if sum(entry.file_size for entry in self._zip.infolist()) > MAX_UNPACKED:
            raise TooLarge(_("Unpacked, the feed is larger than the limit of 2 GB."))
        self._entries = _feed_entries(self._zip)
        self._unread = set(self._entries)
        self._positions: Counter[str] = Counter()
        self._progress = progress
        self._opened: dict[str, Rows] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def size(self, name: str) -> int:
        return self._entries[name].file_size if name in self else 0

    def read(self, name: str) -> bytes:
        """The whole file. Check its `size` first."""
        with self._content(name) as content:
            return content.read(self.size(name) + 1)  # without a size, zipfile unpacks past the announced one

    @contextmanager
    def open(self, name: str) -> Iterator["Rows"]:
        """A `ValueError` in the block refuses the feed, naming the row at hand. A missing file has no rows."""
        with self._content(name) as content:
            rows = Rows(content, lambda: self._advance(name, content.tell()))
            try:
                rows.read_header(self._opened.get(name))
                self._opened[name] = rows
                yield rows
            except (ValueError, csv.Error) as error:
                raise FeedError(name, rows.line, error) from None

    @contextmanager
    def _content(self, name: str) -> Iterator[IO[bytes]]:
        self._unread.discard(name)
        entry = self._entries.get(name)
        try:
            with self._zip.open(entry) if entry else io.BytesIO() as content:
                yield content
        except _DAMAGE:
            raise ValidationError(_("%(file)s is damaged inside the zip file.") % {"file": name}) from None

    def _advance(self, name: str, position: int) -> None:
        self._positions[name] = max(position, self._positions[name])
        self._progress(self._positions.total() / sum(entry.file_size for entry in self._entries.values()))

    def unread_files(self) -> list[str]:
        return sorted(self._unread)

    def empty_files(self) -> list[str]:
        """Those without even a header, as a failed export leaves them."""
        return sorted(name for name, rows in self._opened.items() if name in self and not rows.header)

    def unread_columns(self) -> list[str]:
        return [f"{name}: {', '.join(rows.unread)}" for name, rows in self._opened.items() if rows.unread]


def _feed_entries(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    files = {PurePosixPath(e.filename.replace("\\", "/")): e for e in archive.infolist() if not e.is_dir()}
    folders = {path.parent for path in files if _gtfs_name(path) == "trips.txt" and "__MACOSX" not in path.parts}
    folder = min(folders, key=lambda path: len(path.parts), default=PurePosixPath())
    if len(folders) > 1 and folder.parts:
        raise ValidationError(_("The zip file holds several feeds. Import one at a time."))
    entries: dict[str, zipfile.ZipInfo] = {}
    for path, entry in files.items():
        if path.parent == folder and path.name[:1] != ".":
            first = entries.setdefault(_gtfs_name(path), entry)
            if (first.CRC, first.file_size) != (entry.CRC, entry.file_size):
                message = _("The zip file holds both %(one)s and %(other)s. Remove one of them.")
                raise ValidationError(message % {"one": first.filename, "other": entry.filename})
    for entry in entries.values():
        # Other methods are unpacked without a bound on memory.
        if entry.flag_bits & 1 or entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValidationError(_("The zip file has a password or an unusual compression. Zip it again plainly."))
    return entries


def _gtfs_name(path: PurePosixPath) -> str:
    """Windows ignores the case of a name and hides its ending, so people save Stops.txt, stops.csv or stops.txt.txt."""
    return _TABLE_ENDING.sub(".txt", path.name.strip().lower())


class Rows:
    """One file's rows, unstripped, and each with one more empty value, which stands in for absent columns."""

    def __init__(self, content: IO[bytes], progress: Callable[[], None]) -> None:
        self.line = 1
        self.header: list[str] = []
        self.unread: list[str] = []
        self._progress = progress
        self._repeats = 0
        self._rows = self._read(io.TextIOWrapper(content, "utf-8-sig", "surrogateescape"))

    def __iter__(self) -> Iterator[list[str]]:
        return self._rows

    def read_header(self, earlier: "Rows | None") -> None:
        self.header = [name.strip().lower() for name in next(self._rows, [])[:-1]]
        if len(self.header) > MAX_COLUMNS:  # each short row would be padded to that width
            raise ValueError(_("There are more than 200 columns."))
        self.unread = earlier.unread if earlier else [name for name in self.header if name]
        if twice := [name for name, uses in Counter(self.header).items() if name and uses > 1]:
            raise ValueError(_("The column %(column)s appears twice.") % {"column": twice[0]})

    def require(self, *names: str) -> None:
        if self.header and (missing := [name for name in names if name not in self.header]):
            message = _("The column %(column)s is missing. The first line must name the columns, separated by commas.")
            raise ValueError(message % {"column": missing[0]})

    def picker(self, names: Sequence[str]) -> Callable[[list[str]], tuple[str, ...]]:
        """A function from a row to its values in these columns, of which there must be at least two."""
        self.unread = [name for name in self.unread if name not in names]
        return itemgetter(*(self.header.index(name) if name in self.header else -1 for name in names))

    def distinct(self, names: Sequence[str]) -> Iterator[tuple[str, ...]]:
        """The values in these columns, without the rows that repeat an earlier one."""
        seen = set()
        for picked in map(self.picker(names), self):
            if picked in seen:
                self.count_repeat()
            else:
                seen.add(picked)
                yield picked

    def count_repeat(self) -> None:
        self._repeats += 1
        if self._repeats > MAX_REPEATS:
            raise ValueError(_("More than 100,000 lines repeat an earlier one."))

    def _read(self, text: IO[str]) -> Iterator[list[str]]:
        """This loop is half of an import's time. Most lines have no quote, and splitting those is quickest."""
        lines = enumerate(iter(partial(text.readline, MAX_ROW), ""), start=1)
        width = blank = 0
        next_progress = _ROWS_PER_PROGRESS
        for self.line, record in lines:
            if len(record) >= MAX_ROW or "\0" in record or not record.isascii():
                _check_text(record)
            row = _unquoted(record, lines) if '"' in record else record.split(",")
            if not row[0].strip() and not any(map(str.strip, row)):
                if (blank := blank + 1) > MAX_BLANK_LINES:
                    raise ValueError(_("The file has more than 1,100,000 blank lines."))
                continue
            if len(row) != width:
                width = width or len(row)
                row = _fitted(row, width)
            if self.line >= next_progress:
                if self.line > MAX_LINES:
                    raise ValueError(_("The file has more than 50,000,000 lines."))
                next_progress = self.line + _ROWS_PER_PROGRESS
                self._progress()
            row.append("")
            yield row


def _check_text(line: str) -> str:
    if len(line) >= MAX_ROW:
        raise ValueError(_("The line is longer than 100,000 characters."))
    if _NOT_TEXT.search(line):
        raise ValueError(_("The text is not UTF-8. Save the file with that encoding."))
    return line


def _unquoted(record: str, lines: Iterator[tuple[int, str]]) -> list[str]:
    """Takes more lines while a quote is open. The csv module alone would let stray quotes pass."""
    is_open = record.count('"') % 2
    while is_open and len(record) < MAX_ROW and (following := next(lines, None)):
        record += _check_text(following[1])
        is_open ^= following[1].count('"') % 2
    if not _WELL_QUOTED.fullmatch(record):
        message = _('A quote is not escaped. Enclose the value in quotes and double those inside: "a ""b"" c".')
        raise ValueError(message)
    return next(csv.reader([record], skipinitialspace=True))


def _fitted(row: list[str], width: int) -> list[str]:
    if any(map(str.strip, row[width:])):
        raise ValueError(_("There are more values than columns. A value with a comma needs quotes."))
    return (row + [""] * width)[:width]
