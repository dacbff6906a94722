"""The lines that are webhook endpoints."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple
from uuid import UUID

from rest_framework import serializers

from project.importing.batches import batches_of
from project.importing.keys import Keys
from project.importing.kind import Kind, Values, id_for
from project.operator_api.endpoints import NewCityEndpointSerializer
from tenants.audit import snapshot
from tenants.models import AuditEntry
from webhooks.endpoints import credentials, editing, max_scopes
from webhooks.endpoints.who_receives_what import Status
from webhooks.events import catalog
from webhooks.models import Endpoint, EndpointState

_COMPARED = {
    **{name: name for name in ("secret", "scopes", "profile", "filter", "ordered", "max_per_minute", "batch_size")},
    "template": "template",
    "headers": "headers_json",
    **credentials.COLUMNS,
}
"""What a receiver would notice, with its column."""
_LOADED = ["events", "disabled_by", *_COMPARED.values()]


class EndpointLine(NewCityEndpointSerializer):
    city = serializers.CharField()
    application = serializers.CharField(required=False, allow_null=True)  # type: ignore[assignment]
    status = serializers.ChoiceField([Status.ENABLED.value, Status.DISABLED.value], required=False)


class _Owner(NamedTuple):
    city_id: UUID
    application_id: UUID | None
    livemode: bool


class Endpoints(Kind):
    name, plural, takes = "endpoint", "webhook_endpoints", EndpointLine

    def __init__(self, keys: Keys) -> None:
        super().__init__(keys.pending, keys.report)
        self._applications, self._scopes_held = keys.applications, keys.scopes_held
        self._stored: dict[tuple[_Owner, str], tuple[Any, ...]] = {}
        """The values of `_LOADED`, which take less memory than endpoints."""
        self._counts: Counter[_Owner] = Counter()
        self._ever_created: set[str] = set()
        for batch in batches_of(keys.applications.cities.stored_ids):
            self._load(batch)

    def _load(self, city_ids: Sequence[UUID]) -> None:
        """URLs are encrypted, so the database cannot look for one."""
        stored = Endpoint.existing().filter(municipality__in=city_ids)
        for row in stored.values_list("municipality_id", "application_id", "livemode", "url", *_LOADED):
            owner = _Owner(*row[:3])
            self._stored[owner, row[3]] = row[4:]
            self._counts[owner] += 1
        created = AuditEntry.objects.filter(municipality__in=city_ids, action=editing.CREATED.name)
        self._ever_created.update(created.values_list("object_id", flat=True))

    def identity(self, values: Values) -> Hashable:
        return values["city"], values.get("application"), values["livemode"], values["url"]

    def add(self, line: int, values: Values) -> bool:
        city, name = self._applications.cities.find(values.pop("city")), values.pop("application", None)
        application = self._applications.find(city, name) if name else None
        owner = _Owner(city.pk, application.pk if application else None, values["livemode"])
        is_disabled = values.pop("status", None) == Status.DISABLED
        values.setdefault("events", [catalog.EVERYTHING])
        endpoint_id, stored = id_for(*owner, str(values["url"])), self._stored.get((owner, values["url"]))
        if not stored and str(endpoint_id) in self._ever_created:
            self.report.warn(line, "This endpoint was imported before, and has been deleted or moved. It stays so.")
            return False
        completed = {"scopes": self._default_scopes(owner, values["events"]), **values}
        endpoint = editing.new_endpoint(id=endpoint_id, municipality_id=city.pk, application=application, **completed)
        if stored:
            here = Endpoint(municipality_id=city.pk, **dict(zip(_LOADED, stored, strict=True)))
            self.report.warn_of_differences(
                line,
                events=set(here.events) != set(endpoint.events),
                status=bool(here.disabled_by) != is_disabled,
                **{name: getattr(here, name) != getattr(endpoint, name) for name in _COMPARED if name in values},
            )
            return False
        endpoint.clean_fields(exclude=["municipality", "application"])
        editing.check_room_beside(self._counts[owner])
        self._counts[owner] += 1
        self._add_rows(endpoint, is_disabled=is_disabled)
        if "secret" not in values:
            self.report.warn(line, "Without a secret it gets a new one. To learn that, rotate it in the admin.")
        if application and not is_disabled and not self._can_receive(application.pk, endpoint):
            self.report.warn(line, f"Nothing is sent to it until {name!r} has a valid key that may read its events.")
        return True

    def _default_scopes(self, owner: _Owner, events: list[str]) -> list[str]:
        held = self._scopes_held[owner.application_id, owner.livemode] if owner.application_id else set()
        return max_scopes.default(events, held)

    def _add_rows(self, endpoint: Endpoint, *, is_disabled: bool) -> None:
        if is_disabled:
            endpoint.disabled_by = Endpoint.DisabledBy.REQUEST
        self.pending.add(endpoint, EndpointState(municipality_id=endpoint.municipality_id, endpoint_id=endpoint.pk))
        self.pending.record(editing.CREATED, endpoint, snapshot(endpoint, editing.AUDITED))
        if is_disabled:
            self.pending.record(editing.DISABLED, endpoint, snapshot(endpoint, ["disabled_by"]))

    def _can_receive(self, application_id: UUID, endpoint: Endpoint) -> bool:
        return not self._scopes_held[application_id, endpoint.livemode].isdisjoint(endpoint.scopes)
