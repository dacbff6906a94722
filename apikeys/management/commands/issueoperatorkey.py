from datetime import UTC
from typing import Any

from django.core.management import CommandParser

from apikeys.management.commands.issuekey import end_of_key
from apikeys.operator.keys import issue_operator_key
from apikeys.operator.models import OperatorKey
from tenants.audit import command_actor
from tenants.management.base import ReportingCommand


class Command(ReportingCommand):
    help = "Issue a key for the operator API, which reaches every city. The key is shown this once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="what uses it; the cities' audit logs show this")
        parser.add_argument("--scope", action="append", choices=OperatorKey.Scope.values, help="default: both")
        parser.add_argument(
            "--expires", type=end_of_key, metavar="ISO", help="a time, or the last day; by default in UTC"
        )

    def report(self, **options: Any) -> dict[str, Any]:
        end = options["expires"]
        key, token = issue_operator_key(
            options["name"],
            options["scope"] or OperatorKey.Scope.values,
            expires_at=end and end.replace(tzinfo=end.tzinfo or UTC),
            actor=command_actor(),
        )
        return {"id": key.id, "key": token}
