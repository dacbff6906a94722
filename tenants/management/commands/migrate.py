from typing import Any

from django.core.management.commands import migrate
from django.db import connection

from tenants.context import all_cities
from tenants.db.limits import patiently
from tenants.db.locks import global_lock
from tenants.isolation import policies
from tenants.management.base import errors_in_one_line
from tenants.runtime import installation


class Command(migrate.Command):
    """Django's `migrate`, with every city's rows in view, followed by the policies and triggers."""

    def handle(self, *args: Any, **options: Any) -> None:
        if options["plan"] or options["check_unapplied"]:
            super().handle(*args, **options)
            return
        with errors_in_one_line(), global_lock(wait_for_migration=True), patiently(), all_cities():
            is_behind = installation.migrations_pending()
            if installation.is_set_up():
                installation.check_secrets()  # first, since a migration may encrypt
            if connection.vendor == "sqlite" and (options["app_label"] or is_behind):
                policies.remove_triggers()
            super().handle(*args, **options)
            if not installation.migrations_pending():
                policies.install()
