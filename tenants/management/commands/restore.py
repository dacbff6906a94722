from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from tenants import journal
from tenants.backups import restore
from tenants.management.base import ReportingCommand
from tenants.runtime import installation


class Command(ReportingCommand):
    help = "Read a backup into an empty database. It needs the two secrets that the data was written with."
    runs_long = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="IN", help="a file that `stadttor backup` wrote")

    def prepare_database(self) -> None:
        """The database has to stay empty."""

    def report(self, **options: Any) -> dict[str, Any]:
        file: Path = options["file"]
        try:
            restore(file)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from error
        is_current = installation.is_up_to_date()
        return {
            "file": str(file),
            "migration_needed": not is_current,
            "repeated_from_journal": journal.replay() if is_current else 0,
            "note": _note(is_current),
        }


def _note(is_current: bool) -> str:
    changes = "Revocations of keys, erasures, deletions of endpoints and unsubscribes since the backup"
    rest = "All other changes since then are undone, such as removals from a team and rotations of secrets."
    if not journal.path().exists():
        return f"{changes} are undone, unless {journal.path()} is put in place before a service starts. {rest}"
    when = "have been repeated" if is_current else "will be repeated when a service of this version starts"
    return f"{changes} {when}, as far as {journal.path()} lists them. {rest}"
