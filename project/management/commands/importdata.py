from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from project.importing.run import KINDS, import_data
from tenants.audit import command_actor
from tenants.management.base import ReportingCommand
from tenants.management.progress import ProgressLines


class Command(ReportingCommand):
    help = "Bring cities, applications, keys and endpoints over from another system. All or nothing; safe to repeat."
    runs_long = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE.jsonl", help="one JSON object a line")
        parser.add_argument("--dry-run", action="store_true", help="check and count, but store nothing")

    def report(self, **options: Any) -> dict[str, Any]:
        try:
            found = import_data(
                options["file"], dry_run=options["dry_run"], actor=command_actor(), progress=ProgressLines(self.stderr)
            )
        except OSError as error:
            raise CommandError(f"Cannot write a temporary file: {error.strerror}. Nothing was imported.") from None
        if found.errors:
            for remark in sorted(found.errors):
                self.stderr.write(str(remark))
            count = len({remark.line for remark in found.errors})
            raise CommandError(f"Nothing was imported, because of {count:,} {'line' if count == 1 else 'lines'}.")
        for remark in sorted(found.warnings):
            self.stderr.write(f"Warning: {remark}", style_func=str)
        counts = {
            f"{state}_{kind.plural}": counted[kind.plural]
            for state, counted in {"new": found.new, "existing": found.existing}.items()
            for kind in KINDS.values()
        }
        return {"dry_run": options["dry_run"], **counts, "warnings": len(found.warnings)}
