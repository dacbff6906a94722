import re
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import transaction

from apikeys.auth.tokens import operator_key_id_in
from apikeys.keys import find_key, revoke_key
from apikeys.models import ApiKey, Key
from apikeys.operator.keys import revoke_operator_key
from apikeys.operator.models import OperatorKey
from apikeys.rotation import rotated_from
from tenants import changes
from tenants.audit import command_actor
from tenants.context import all_cities, city_context
from tenants.management.base import ReportingCommand
from tenants.times import rfc3339_or_none

_AS_SHOWN = re.compile(r"[A-Za-z0-9]+_(?:live|test|op)_([0-9a-f]{16})")
"""How the admin, its mail and the audit log name a key."""


class Command(ReportingCommand):
    help = "Revoke a city's key or an operator key for good."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", help="the key's public id, or a whole key that has leaked")
        parser.add_argument("--reason", default="", help="kept with the key and in the audit log")
        parser.add_argument("--stolen", action="store_true", help="also revoke the keys that were rotated from it")

    def report(self, **options: Any) -> dict[str, Any]:
        text = options["id"].strip()
        key_id = shown[1] if (shown := _AS_SHOWN.fullmatch(text)) else text
        if operator_key := OperatorKey.objects.filter(pk=operator_key_id_in(text) or key_id).first():
            return self._revoke_operator_key(operator_key, options["reason"], is_stolen=options["stolen"])
        with all_cities():
            key = find_key(text) or find_key(key_id)
        if key is None:
            raise CommandError(
                "There is no key with that id. `stadttor listkeys CITY` shows a city's keys, "
                "and the operator site the operator keys."
            )
        with city_context(key.municipality_id):
            return self._revoke(key, options["reason"], is_stolen=options["stolen"])

    def _revoke_operator_key(self, key: OperatorKey, reason: str, *, is_stolen: bool) -> dict[str, Any]:
        revoke_operator_key(key, reason=reason, actor=command_actor())
        if is_stolen:  # not revoked along with it, since every customer's key may be among them
            self.stderr.write(
                "The keys and endpoints that were made with an operator key stay valid. "
                f"Look in the operator API's `GET audit` for what {key} has done."
            )
        return _outcome(key)

    def _revoke(self, key: ApiKey, reason: str, *, is_stolen: bool) -> dict[str, Any]:
        with transaction.atomic():
            changes.lock_city()  # a rotation over the API waits, so no key slips past the list
            revoke_key(key, reason=reason, actor=command_actor())
            rotated = rotated_from(key)
            for one in rotated if is_stolen else ():
                revoke_key(one, reason=reason, actor=command_actor())
        result = _outcome(key)
        if rotated:
            result["also_revoked" if is_stolen else "valid_rotated_keys"] = [one.id for one in rotated]
        if rotated and not is_stolen:
            self.stderr.write("Keys that were rotated from it stay valid. To revoke them, repeat this with --stolen.")
        return result


def _outcome(key: Key) -> dict[str, Any]:
    return {"id": key.id, "status": key.status, "revoked_at": rfc3339_or_none(key.revoked_at)}
