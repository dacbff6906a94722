from typing import Any

from tenants.context import all_cities
from tenants.management.base import ReportingCommand
from tenants.models import Municipality


class Command(ReportingCommand):
    help = "List the cities."

    def report(self, **options: Any) -> dict[str, Any]:
        with all_cities():
            return {"data": [describe(city) for city in Municipality.objects.select_related("plan")]}


def describe(city: Municipality) -> dict[str, Any]:
    return {
        "id": str(city.id),
        "slug": city.slug,
        "name": city.name,
        "timezone": city.timezone,
        "active": city.is_active,
        "plan": city.plan.name,
        "api": city.has_api,
        "rate_limit": city.rate_limit,
    }
