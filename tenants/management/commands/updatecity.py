from argparse import BooleanOptionalAction
from typing import Any

from django.core.management import CommandError, CommandParser

from tenants.audit import command_actor
from tenants.cities import find_city, update_city
from tenants.management.base import ReportingCommand
from tenants.management.commands.listcities import describe


class Command(ReportingCommand):
    help = "Change one city. Its plan, and other cities on that plan, stay as they are."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("slug")
        parser.add_argument("--active", dest="is_active", action=BooleanOptionalAction)
        parser.add_argument("--api", dest="api_override", action=BooleanOptionalAction)
        parser.add_argument("--rate-limit", dest="rate_limit_override", type=int, metavar="N")

    def report(self, **options: Any) -> dict[str, Any]:
        city = find_city(options["slug"])
        fields = ("is_active", "api_override", "rate_limit_override")
        values = {name: options[name] for name in fields if options[name] is not None}
        if not values:
            raise CommandError("Say what to change: --active, --no-active, --api, --no-api or --rate-limit.")
        return describe(update_city(city, actor=command_actor(), **values))
