from typing import Any

from django.core.management import CommandError, CommandParser

from tenants.management.base import StadttorCommand, add_workers_argument
from webhooks.worker.cluster import run_cluster


class Command(StadttorCommand):
    help = "Send webhooks and run background jobs. Any number of these can share one PostgreSQL."
    upgrades_database = True

    def add_arguments(self, parser: CommandParser) -> None:
        add_workers_argument(parser, "processes that send webhooks")

    def handle(self, *args: Any, **options: Any) -> None:
        if not run_cluster(options["workers"]):
            raise CommandError("A process of the worker was killed. Start the worker again.")
