from argparse import ArgumentTypeError
from datetime import date, datetime, time
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import transaction

from apikeys.applications import create_application, update_application
from apikeys.keys import issue_key
from apikeys.models import Application
from tenants import changes
from tenants.audit import command_actor
from tenants.cities import find_city
from tenants.context import city_context
from tenants.management.base import ReportingCommand


class Command(ReportingCommand):
    help = "Issue an API key, and create its application if that is new. The key is shown this once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("city", help="the city's slug")
        parser.add_argument("application", help="the application's name")
        parser.add_argument("--scope", action="append", default=[], help="repeat for several")
        parser.add_argument("--test", action="store_true", help="a key for test mode")
        parser.add_argument(
            "--expires",
            type=end_of_key,
            metavar="ISO",
            help="a time, or the last day; by default in the city's zone",
        )
        parser.add_argument(
            "--network",
            action="append",
            default=[],
            metavar="CIDR",
            help="the key works only from here; repeat for several",
        )
        parser.add_argument("--agreement", metavar="REF", help="the data processing agreement's reference")
        parser.add_argument("--operator", action="store_true", help="your own backend, exempt from the plan")

    def report(self, **options: Any) -> dict[str, Any]:
        city, end = find_city(options["city"]), options["expires"]
        with city_context(city), transaction.atomic():
            changes.lock(city)
            key, token = issue_key(
                _application(options["application"], options["agreement"], options["operator"]),
                options["scope"],
                livemode=not options["test"],
                expires_at=end and end.replace(tzinfo=end.tzinfo or city.zone),
                allowed_networks=options["network"],
                actor=command_actor(),
            )
        if not key.scopes:
            self.stderr.write("This key has no --scope, so it can only read me, auth, api_keys and event_types.")
        return {"id": key.id, "key": token}


def _application(name: str, agreement: str | None, is_operator: bool) -> Application:
    actor = command_actor()
    application = Application.objects.filter(name=name).first()
    if application is None:
        return create_application(name, agreement_reference=agreement or "", is_operator=is_operator, actor=actor)
    if is_operator and not application.is_operator:
        raise CommandError(f"{name!r} is one of the city's applications. Give the operator's another name.")
    if agreement and agreement != application.agreement_reference:
        update_application(application, agreement_reference=agreement, agreement_ends_at=None, actor=actor)
    return application


def end_of_key(text: str) -> datetime:
    try:
        end = datetime.fromisoformat(text) if ":" in text else datetime.combine(date.fromisoformat(text), time.max)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not like 2027-12-31 or 2027-12-31T18:00:00Z") from None
    if end.year == date.max.year:
        raise ArgumentTypeError("leave it out for a key without an end")
    return end
