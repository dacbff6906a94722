import os
from typing import Any

from django.core.management import CommandError, CommandParser

from tenants.management.base import StadttorCommand, positive
from webhooks.dispatch.cluster import run_cluster

DEFAULT_WORKERS = min(os.cpu_count() or 1, 2)


class Command(StadttorCommand):
    help = "Send webhooks and run background jobs. Any number of these can share one PostgreSQL."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--workers", type=positive, default=DEFAULT_WORKERS, metavar="N", help="processes that send webhooks"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        if not run_cluster(options["workers"]):
            raise CommandError("A process of the worker was killed. Start the worker again.")
