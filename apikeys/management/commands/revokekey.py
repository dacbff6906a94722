from typing import Any

from django.core.management import CommandError, CommandParser

from apikeys.auth.tokens import key_id_in
from apikeys.keys import revoke_key
from apikeys.models import ApiKey
from tenants.audit import command_actor
from tenants.context import all_cities, city_context
from tenants.management.base import ReportingCommand
from tenants.times import rfc3339_or_none


class Command(ReportingCommand):
    help = "Revoke a key for good."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", help="the key's public id, or a whole key that has leaked")
        parser.add_argument("--reason", default="", help="kept with the key and in the audit log")

    def report(self, **options: Any) -> dict[str, Any]:
        with all_cities():
            key = ApiKey.objects.filter(pk=key_id_in(options["id"]) or options["id"]).first()
        if key is None:
            raise CommandError("There is no key with that id. `stadttor listkeys CITY` shows the ids.")
        with city_context(key.municipality_id):
            revoke_key(key, reason=options["reason"], actor=command_actor())
        return {"id": key.id, "status": key.status, "revoked_at": rfc3339_or_none(key.revoked_at)}
