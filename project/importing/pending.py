"""The rows that an import will add.

They wait in temporary files, ready for the database. So memory stays small, and the one transaction does nothing but
insert, which matters on SQLite, where all other writers wait for it. The files hold what the database will: keys as
digests, and secrets encrypted.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Any

from django.db import transaction

from apikeys.models import ApiKey, Application, KeyUsage
from project.importing.batches import BATCH, batches_of
from tenants.audit import Action, Actor
from tenants.cities import ensure_plan
from tenants.context import city_context
from tenants.db.inserts import encode_rows, insert, insert_encoded
from tenants.isolation import CityBoundModel, TenantModel
from tenants.models import AuditEntry, Municipality
from tenants.portability.tables import Progress
from webhooks.models import Endpoint, EndpointState

_IN_ORDER: list[type[TenantModel]] = [Application, ApiKey, KeyUsage, Endpoint, EndpointState, AuditEntry]


class Pending(ExitStack):
    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor = actor
        self.cities: list[Municipality] = []
        """Kept as they are, since their plan may have no id yet."""
        self._rows: dict[type[TenantModel], list[TenantModel]] = {model: [] for model in _IN_ORDER}
        self._counts = dict.fromkeys(_IN_ORDER, 0)
        self._files = {model: self.enter_context(TemporaryFile()) for model in _IN_ORDER}  # noqa: SIM115

    def add(self, *rows: TenantModel) -> None:
        for row in rows:
            waiting = self._rows[type(row)]
            waiting.append(row)
            self._counts[type(row)] += 1
            if len(waiting) == BATCH:
                self._set_aside(type(row))

    def record(self, action: Action, row: CityBoundModel, after: Mapping[str, Any]) -> None:
        with city_context(getattr(row, row.city_column)):
            entry = action.entry(self.actor, row, None, after)
        self.add(entry)

    def store(self, progress: Progress) -> None:
        for model in _IN_ORDER:
            self._set_aside(model)
            self._files[model].seek(0)
        with transaction.atomic():
            self._store_cities()
            for model, file in self._files.items():
                for done, batch in enumerate(file, 1):
                    insert_encoded(model, batch.decode())
                    progress(f"Stored {model._meta.label_lower}", min(done * BATCH, self._counts[model]))

    def _set_aside(self, model: type[TenantModel]) -> None:
        if waiting := self._rows[model]:
            self._files[model].write(encode_rows(waiting).encode() + b"\n")
            waiting.clear()

    def _store_cities(self) -> None:
        for city in self.cities:
            if city.plan.pk is None:  # the default plan, which all its cities share
                city.plan.pk = ensure_plan(city.plan, actor=self.actor)[0].pk
            city.plan_id = city.plan.pk
        for batch in batches_of(self.cities):
            insert(batch)
