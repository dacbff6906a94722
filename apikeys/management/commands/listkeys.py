from typing import Any

from django.core.management import CommandParser

from apikeys.api.keys import ApiKeySerializer
from apikeys.models import ApiKey
from tenants.cities import find_city
from tenants.context import city_context
from tenants.management.base import ReportingCommand

_COLUMNS = ["id", "application", "livemode", "scopes", "status", "expires_at", "last_used_at", "revoked_at"]


class Command(ReportingCommand):
    help = "List a city's keys, oldest first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("city", help="the city's slug")

    def report(self, **options: Any) -> dict[str, Any]:
        with city_context(find_city(options["city"])):
            keys = ApiKey.objects.select_related("application", "usage").order_by("created_at")
            return {"data": [{name: key[name] for name in _COLUMNS} for key in ApiKeySerializer(keys, many=True).data]}
