from typing import Any

from django.core.management import CommandParser

from project.serving.address import add_bind_argument, claim
from project.serving.supervisor import serve
from tenants.management.base import StadttorCommand


class Command(StadttorCommand):
    help = "Migrate, then run `web` and `worker`, restarting either if it dies."
    upgrades_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        add_bind_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        claim(options["bind"])
        serve(options["bind"], {}, ready=lambda: self.stdout.write(f"Serving on {options['bind'].url}"))
