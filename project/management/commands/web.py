from typing import Any

from django.core.management import CommandParser

from project.serving.address import add_bind_argument, claim
from project.serving.web import run_web
from tenants.management.base import StadttorCommand, add_workers_argument


class Command(StadttorCommand):
    help = "Serve the API and the admin. Webhooks are sent by `stadttor worker`."
    upgrades_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        add_bind_argument(parser)
        add_workers_argument(parser, "processes that answer requests")

    def handle(self, *args: Any, **options: Any) -> None:
        claim(options["bind"])
        self.stdout.write(f"Serving on {options['bind'].url}")
        run_web(options["bind"], options["workers"])
