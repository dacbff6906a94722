"""The lines that are keys."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from datetime import datetime
from uuid import UUID

from django.core.exceptions import ValidationError
from django.utils import timezone
from rest_framework import serializers

from apikeys import keys
from apikeys.api.fields import TimestampField
from apikeys.auth import networks, tokens
from apikeys.models import ApiKey, Application, KeyUsage
from apikeys.scopes import complete
from project.importing.applications import Applications
from project.importing.batches import batches_of
from project.importing.kind import Kind, Values
from project.operator_api.keys import NewKeySerializer
from tenants.audit import snapshot

FOREIGN_PREFIX = "imported"
"""Begins the name by which a key in another format is shown. Any part of its own text could be secret."""


class PastField(TimestampField):
    def enforce_timezone(self, value: datetime) -> datetime:
        moment = super().enforce_timezone(value)
        if moment > timezone.now():
            raise serializers.ValidationError("This lies in the future.")
        return moment


class KeyLine(NewKeySerializer):
    city = serializers.CharField()
    application = serializers.CharField()  # type: ignore[assignment]
    key = serializers.CharField(required=False, allow_null=True, trim_whitespace=False)
    sha256 = serializers.RegexField(
        r"\A[0-9A-Fa-f]{64}\Z", required=False, allow_null=True, error_messages={"invalid": "Give 64 hex digits."}
    )
    livemode = serializers.BooleanField(required=False)
    last_used_at = PastField(required=False, allow_null=True)
    revoked_at = PastField(required=False, allow_null=True)

    def validate_key(self, text: str | None) -> str | None:
        if text and not tokens.could_be_key(text):
            raise serializers.ValidationError("A key must be 16 to 512 visible ASCII characters, without spaces.")
        if text and tokens.operator_key_id_in(text):
            raise serializers.ValidationError("This has the format of an operator key, which no city's key may have.")
        return text

    def validate(self, attrs: Values) -> Values:
        """Gives `digest` in place of the text, and `id` and `prefix` for a key in our own format."""
        text, digest = attrs.pop("key", None), attrs.pop("sha256", None)
        if bool(text) == bool(digest):
            raise serializers.ValidationError("Give either key or sha256.")
        if text and "_test_" in text and "livemode" not in attrs:
            raise serializers.ValidationError({"livemode": "This key has _test_ in it, so say whether it is live."})
        values = {"livemode": True, **attrs, "digest": tokens.digest(text) if text else digest.lower()}
        if text and (key_id := tokens.key_id_in(text)):
            prefix, mode, _rest = text.split("_", 2)
            if values["livemode"] != (mode == "live"):
                raise serializers.ValidationError({"livemode": f"The key's own text says that it is a {mode} key."})
            values |= {"id": key_id, "prefix": prefix}
        return values


class Keys(Kind):
    name, plural, takes = "key", "api_keys", KeyLine

    def __init__(self, applications: Applications) -> None:
        super().__init__(applications.pending, applications.report)
        self.applications = applications
        self.scopes_held: defaultdict[tuple[UUID, bool], set[str]] = defaultdict(set)
        """By application and mode, of the valid keys here and in the file."""
        for batch in batches_of(applications.cities.stored_ids):
            valid = ApiKey.objects.filter(ApiKey.valid(), municipality__in=batch)
            for application_id, livemode, scopes in valid.values_list("application_id", "livemode", "scopes"):
                self.scopes_held[application_id, livemode].update(scopes)
        self._stored: dict[str, ApiKey] = {}
        self._taken_ids: set[str] = set()

    def look_up(self, batch: Sequence[Values]) -> None:
        stored = ApiKey.objects.filter(digest__in=[values["digest"] for values in batch])
        self._stored = {key.digest: key for key in stored}
        taken = ApiKey.objects.filter(pk__in=[values["id"] for values in batch if "id" in values])
        self._taken_ids.update(taken.values_list("id", flat=True))

    def identity(self, values: Values) -> Hashable:
        return str(values["digest"])

    def add(self, line: int, values: Values) -> bool:
        city = self.applications.cities.find(values.pop("city"))
        application = self.applications.find(city, values.pop("application"))
        if stored := self._stored.get(values["digest"]):
            self._compare(line, stored, application, values)
            return False
        scopes, allowed = values.pop("scopes"), values.pop("allowed_networks", ())
        last_used_at = values.pop("last_used_at", None)
        key = ApiKey(municipality_id=city.pk, application=application, **{"prefix": FOREIGN_PREFIX, **values})
        keys.grant(key, scopes, allowed, actor=self.pending.actor)
        if key.id in self._taken_ids:
            raise ValidationError({"key": f"Another key has the id {key.id}."})
        self._taken_ids.add(key.id)
        if key.revoked_at:
            key.revoked_by, key.revocation_reason = key.created_by, "Revoked before it was imported"
        elif key.status == ApiKey.Status.ACTIVE:
            self.scopes_held[application.pk, key.livemode].update(key.scopes)
        usage = KeyUsage(municipality_id=city.pk, key_id=key.id, last_used_at=last_used_at, window_limit=0)
        self.pending.add(key, usage)
        self.pending.record(keys.ISSUED, key, snapshot(key, keys.AUDITED))
        if key.revoked_at:
            self.pending.record(keys.REVOKED, key, snapshot(key, ["revoked_at", "revoked_by", "revocation_reason"]))
        return True

    def _compare(self, line: int, stored: ApiKey, application: Application, values: Values) -> None:
        if stored.application_id != application.pk:
            owner = f"{stored.application.name!r} in {stored.municipality.slug}"
            raise ValidationError(f"This key exists here as {stored}, and belongs to another application: {owner}.")
        if values.get("revoked_at") and not stored.revoked_at:
            self.report.warn(line, f"This key is not revoked here. To revoke it, run `stadttor revokekey {stored.id}`.")
        self.report.warn_of_differences(
            line,
            scopes=stored.scopes != complete(values["scopes"], held=stored.scopes),
            livemode=stored.livemode != values["livemode"],
            expires_at=stored.expires_at != values.get("expires_at"),
            allowed_networks=stored.allowed_networks != networks.clean(values.get("allowed_networks", ())),
        )
