"""What the steps of one import share: the archive, the version being written, and the warnings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from django.utils.translation import gettext as _

from project.transit.gtfs import tables, values
from project.transit.gtfs.archive import Archive, Rows
from project.transit.gtfs.tables import Column, Table
from project.transit.models import Entity
from project.transit.timetable.storage import Writer

EXAMPLES = 5

Record = dict[str, Any]


class Reading:
    def __init__(self, archive: Archive, writer: Writer) -> None:
        self.archive, self.writer = archive, writer
        self._counts: Counter[str] = Counter()
        self._examples: defaultdict[str, list[str]] = defaultdict(list)

    def warn(self, message: str, example: str) -> None:
        """Warnings of one kind become one, with their first examples."""
        self._counts[message] += 1
        if self._counts[message] <= EXAMPLES:
            self._examples[message].append(example)

    def warnings(self) -> list[str]:
        def listed(message: str, count: int) -> str:
            examples = ", ".join(self._examples[message])
            more = _("%(examples)s and %(count)d more") % {"examples": examples, "count": count - EXAMPLES}
            return more if count > EXAMPLES else examples

        return [f"{message}: {listed(message, count)}" for message, count in self._counts.items()]

    def key_of(self, model: type[Entity]) -> Callable[[str], int]:
        """A parser from a code to the key of a row that was stored before."""
        keys = self.writer.keys(model)
        file = next(table.file for table in tables.ALL if table.model is model)
        return lambda code: keys[values.one_of(keys, file, code)]

    def records(self, table: Table, rows: Rows, **parsers: Callable[[str], Any]) -> Iterator[Record]:
        """The rows as values by field. `parsers` replace those of the table. A row repeated exactly counts once."""
        rows.require(*(column.name for column in table.columns if column.required))
        pick, fields = rows.picker([column.name for column in table.columns]), table.fields
        readers = [self._reader(table, column, rows, parsers) for column in table.columns]
        seen: dict[tuple[Any, ...], int] = {}
        for row in rows:
            record = {field: read(text) for field, read, text in zip(fields, readers, pick(row), strict=True)}
            key, content = tuple(record[field] for field in table.key), hash(repr(record))
            if key not in seen:
                seen[key] = content
                yield record
            elif seen[key] != content:
                names = ", ".join(column.name for column in table.columns if column.field in table.key)
                raise ValueError(_("An earlier line has the same %(columns)s.") % {"columns": names})
            else:
                rows.count_repeat()

    def store(self, table: Table, records: Iterator[Record] | list[Record], **constants: Any) -> None:
        rows = ([*record.values(), *constants.values()] for record in records)
        self.writer.insert(table.model, [*table.fields, *constants], rows)

    def _reader(
        self, table: Table, column: Column, rows: Rows, parsers: Mapping[str, Callable[[str], Any]]
    ) -> Callable[[str], Any]:
        default = table.model._meta.get_field(column.field).get_default()  # type: ignore[union-attr]
        parse = parsers.get(column.field, column.parse)

        @lru_cache(maxsize=4096)
        def read(text: str) -> Any:
            if not column.required and not text.strip():
                return default
            try:
                return values.read(column.name, text, parse)
            except ValueError:
                if not column.required and text.strip() in values.GAPS:
                    return default
                if not column.cosmetic:
                    raise
                message = _("Unusable values of %(column)s in %(file)s were left out, first in line")
                self.warn(message % {"column": column.name, "file": table.file}, str(rows.line))
                return default

        return read
