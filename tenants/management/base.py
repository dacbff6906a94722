"""What the product's commands share: a ready database, one-line errors and `--json`."""

import json
from argparse import ArgumentTypeError
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NoReturn

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from tenants import journal, unknown_tables
from tenants.db.limits import patiently
from tenants.errors import in_one_line
from tenants.runtime import installation
from tenants.runtime.processes import DEFAULT_WORKERS


@contextmanager
def errors_in_one_line() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise CommandError(in_one_line(error)) from error
    except OperationalError as error:
        raise CommandError(f"The database is not usable: {' '.join(str(error).split())}") from error


class StadttorCommand(BaseCommand):
    requires_system_checks = ["models"]
    upgrades_database = False
    """Only commands that replace the running version may migrate existing data."""
    runs_long = False
    """Lifts the limits on statements and on waits for locks, for a command that works on a lot of data."""

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)

        parser.register("type", None, _clean_text)  # for arguments without a type of their own

        def without_usage(message: str) -> NoReturn:
            parser.exit(2, f"{parser.prog}: {message}\n")

        if parser.called_from_command_line:
            parser.error = without_usage  # type: ignore[method-assign]
        return parser

    def prepare_database(self) -> None:
        installation.prepare(upgrade=self.upgrades_database)
        if self.upgrades_database:  # a service, which must not run on what a restore has brought back
            journal.replay()
            unknown_tables.warn()

    def execute(self, *args: Any, **options: Any) -> str | None:
        with errors_in_one_line():
            self.prepare_database()
            with patiently() if self.runs_long else nullcontext():
                return super().execute(*args, **options)


class ReportingCommand(StadttorCommand):
    """A command with a result, which it prints for people or as one JSON object."""

    def report(self, **options: Any) -> Mapping[str, Any]:
        raise NotImplementedError

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        parser.add_argument("--json", action="store_true", help="print one JSON object and nothing else")
        return parser

    def handle(self, *args: Any, **options: Any) -> str:
        result = self.report(**options)
        if options["json"]:
            return json.dumps(result)
        if "data" in result:
            return _table(result["data"])
        return "\n".join(f"{name}: {_text(value)}" for name, value in result.items())


def add_workers_argument(parser: CommandParser, what: str) -> None:
    parser.add_argument(
        "--workers", type=_count, default=DEFAULT_WORKERS, metavar="N", help=f"{what}; default: %(default)s"
    )


def _clean_text(argument: str) -> str:
    """Stripped, as the admin's forms do it: a blank must not pass for a name or an agreement."""
    try:
        argument.encode()
    except UnicodeEncodeError:
        raise ArgumentTypeError(f"{argument!r} is not UTF-8") from None
    return argument.strip()


def _count(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) <= 256):
        raise ArgumentTypeError(f"{text!r} is not a number from 1 to 256")
    return int(text)


def _table(records: Sequence[Mapping[str, Any]]) -> str:
    if not records:
        return "None yet."
    lines = [list(records[0]), *([_text(value) for value in record.values()] for record in records)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "-"
    # Names come from users, and must not steer the terminal.
    return "-" if value is None else "".join(c if c.isprintable() else " " for c in str(value))
