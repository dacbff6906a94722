from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from tenants.accounts import invitations
from tenants.audit import command_actor
from tenants.management.base import ReportingCommand
from tenants.management.progress import ProgressLines
from tenants.portability.importing import import_city


class Command(ReportingCommand):
    help = "Create a city from an export that was made with secrets, and invite its team again."
    runs_long = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="IN.zip")
        parser.add_argument("--activate", action="store_true", help="even if it was inactive when it was exported")

    def report(self, **options: Any) -> dict[str, Any]:
        city, team = import_city(
            options["file"], activate=options["activate"], actor=command_actor(), progress=ProgressLines(self.stderr)
        )
        return {
            "id": str(city.id),
            "slug": city.slug,
            "active": city.is_active,
            "plan": city.plan.name,
            "invited": [f"{email} {invitations.link(invitation)}" for email, invitation in team.items() if invitation],
            "not_invited": [email for email, invitation in team.items() if not invitation],
        }
