from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from tenants.backups import back_up
from tenants.management.base import ReportingCommand


class Command(ReportingCommand):
    help = "Write all data to one file and check it, while the product runs. The two secrets are not in it."
    runs_long = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="OUT", help="a file that does not exist yet")

    def prepare_database(self) -> None:
        """A backup changes nothing, and is wanted most just before an upgrade."""

    def report(self, **options: Any) -> dict[str, Any]:
        file: Path = options["file"]
        try:
            rows = back_up(file)
        except OSError as error:
            raise CommandError(f"Cannot write {file}: {error.strerror}.") from error
        return {
            "file": str(file),
            "bytes": file.stat().st_size,
            "rows": rows,
            "note": "The secret key and the encryption keys are not in it. A restore needs both: keep them elsewhere.",
        }
