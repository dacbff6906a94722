from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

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
        return {
            "file": str(file),
            "migration_needed": not installation.is_up_to_date(),
            "note": "Keys that were revoked after the backup work again. Revoke them before you start the services.",
        }
