from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from tenants.audit import command_actor
from tenants.cities import find_city
from tenants.files import written_whole
from tenants.management.base import ReportingCommand
from tenants.management.progress import ProgressLines
from tenants.portability.exporting import export_city


class Command(ReportingCommand):
    help = "Write all of one city's data to a zip file. It holds personal data in plain text."
    runs_long = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("out", type=Path, metavar="OUT.zip")
        parser.add_argument("--with-secrets", action="store_true", help="as `importcity` needs it")

    def report(self, **options: Any) -> dict[str, Any]:
        city, out, with_secrets = find_city(options["slug"]), options["out"], options["with_secrets"]
        if out.exists():
            raise CommandError(f"{out} already exists.")
        try:
            with written_whole(out) as draft, draft.open("wb") as file:
                progress = ProgressLines(self.stderr)
                file.writelines(export_city(city, with_secrets=with_secrets, actor=command_actor(), progress=progress))
        except OSError as error:
            raise CommandError(f"{out} cannot be written: {error.strerror}.") from error
        return {"file": str(out), "bytes": out.stat().st_size, "with_secrets": with_secrets}
