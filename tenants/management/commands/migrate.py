from typing import Any

from django.core.management.commands import migrate
from django.db import connection

from tenants.context import all_cities
from tenants.isolation import policies
from tenants.runtime.installation import migrations_pending


class Command(migrate.Command):
    """Django's `migrate`, with every city's rows in view, followed by the policies and triggers."""

    def handle(self, *args: Any, **options: Any) -> None:
        if options["plan"] or options["check_unapplied"]:
            super().handle(*args, **options)
            return
        with all_cities():
            if connection.vendor == "sqlite" and (options["app_label"] or migrations_pending()):
                policies.remove_triggers()
            super().handle(*args, **options)
            if not migrations_pending():
                policies.install()
