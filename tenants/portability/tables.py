"""The tables that hold a city's data. They come from the models, so an operator's own are included."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeAlias

from django.db import models

from tenants.encryption import EncryptedTextField
from tenants.isolation import CityBoundModel
from tenants.isolation.policies import tenant_models
from tenants.models import Plan, User

Field: TypeAlias = "models.Field[Any, Any]"
Progress = Callable[[str, int], None]
"""Told now and then how many rows of the named table are done."""

NAMED_BY: dict[type[models.Model], str] = {Plan: "name", User: "email"}
"""Rows that belong to no city have other ids in each installation, so a reference gives this field instead."""


@dataclass(frozen=True)
class Table:
    model: type[CityBoundModel]
    forward_references: list[Field]
    """Optional references to this table or to a later one. They are set last, and cleared first."""

    @property
    def label(self) -> str:
        return self.model._meta.label_lower

    @property
    def stored_fields(self) -> list[Field]:
        return [field for field in self.model._meta.concrete_fields if not field.generated]

    def exported_fields(self, with_secrets: bool) -> list[Field]:
        left_out = {"municipality", *self.model.local_fields, *(() if with_secrets else self._secret_names())}
        return [field for field in self.stored_fields if field.name not in left_out]

    def _secret_names(self) -> set[str]:
        encrypted = {field.name for field in self.stored_fields if isinstance(field, EncryptedTextField)}
        return (encrypted - set(self.model.personal_fields)) | set(self.model.secret_fields)


def city_tables() -> list[Table]:
    """Each comes after the tables that it refers to."""
    known = sorted(tenant_models(), key=lambda model: model._meta.label_lower)

    def targets(model: type[CityBoundModel]) -> Iterator[tuple[Field, Any]]:
        for field in model._meta.concrete_fields:
            if field.related_model and (target := field.related_model._meta.concrete_model) in known:
                yield field, target

    def in_order(counts: Callable[[Field], bool]) -> list[type[CityBoundModel]]:
        graph = {model: [to for field, to in targets(model) if to is not model and counts(field)] for model in known}
        return list(TopologicalSorter(graph).static_order())

    order = in_order(lambda field: not field.null)
    with suppress(CycleError):  # the fewer references point forward, the fewer rows are written twice
        order = in_order(lambda field: True)
    return [
        Table(model, [field for field, to in targets(model) if field.null and to in order[place:]])
        for place, model in enumerate(order)
    ]
