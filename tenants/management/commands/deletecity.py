from typing import Any

from django.core.management import CommandError, CommandParser

from tenants.audit import command_actor
from tenants.cities import find_city
from tenants.management.base import ReportingCommand
from tenants.management.progress import ProgressLines
from tenants.portability.deletion import delete_city
from tenants.times import rfc3339


class Command(ReportingCommand):
    help = "Delete an inactive city and all its data, for good. Only a record of the deletion stays."
    runs_long = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--confirm", required=True, metavar="SLUG", help="the same slug again")

    def report(self, **options: Any) -> dict[str, Any]:
        if options["confirm"] != options["slug"]:
            raise CommandError(f"--confirm must repeat the slug {options['slug']!r}. Nothing was deleted.")
        record = delete_city(find_city(options["slug"]), actor=command_actor(), progress=ProgressLines(self.stderr))
        return {"id": str(record.city_id), "slug": record.slug, "deleted_at": rfc3339(record.started_at)}
