"""The base of every tenant model: the ORM's half of the isolation. `tenants.isolation.policies` is the database's."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar
from uuid import UUID

from django.core.exceptions import FullResultSet
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.sql.compiler import SQLCompiler
from django.utils.translation import gettext_lazy as _

from tenants.context import ALL_CITIES, IsolationError, city_context, current_city_id, visible

M = TypeVar("M", bound="CityBoundModel")


@dataclass(frozen=True)
class Trigger:
    """A database trigger that refuses a change. `when` is SQL over OLD and NEW, valid on both databases."""

    operation: str
    message: str
    when: str = "TRUE"


class IsVisible(models.Lookup):
    """Reads the context when the SQL is built, so a queryset made at import time is as safe as any."""

    prepare_rhs = False

    def as_sql(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        if visible.get() == ALL_CITIES:
            raise FullResultSet
        column, _params = self.process_lhs(compiler, connection)
        return f"{column} = %s", [current_city_id().hex]

    def as_sqlite(self, compiler: SQLCompiler, connection: BaseDatabaseWrapper) -> tuple[str, Any]:
        """Without the hint SQLite takes a city for ten rows, and prefers its index to one that really narrows."""
        sql, params = self.as_sql(compiler, connection)
        return f"likelihood({sql}, 0.05)", params  # near 1, it would rather scan the table


class TenantManager(models.Manager[M]):
    def get_queryset(self) -> models.QuerySet[M]:
        return super().get_queryset().filter(IsVisible(models.F(self.model.city_column), True))

    def bulk_create(self, objs: Iterable[M], *args: Any, **kwargs: Any) -> list[M]:
        rows = list(objs)
        for row in rows:
            row.require_visible()
        return super().bulk_create(rows, *args, **kwargs)


class CityBoundModel(models.Model):
    """A table whose rows each belong to the city in `city_column`."""

    city_column: ClassVar[str] = "municipality_id"
    triggers: ClassVar[tuple[Trigger, ...]] = ()

    # What a city's export holds of this table.
    is_exported: ClassVar[bool] = True
    secret_fields: ClassVar[tuple[str, ...]] = ()
    """Only in an export with secrets. An encrypted field counts as one, unless it is among `personal_fields`."""
    personal_fields: ClassVar[tuple[str, ...]] = ()
    local_fields: ClassVar[tuple[str, ...]] = ()
    """They mean nothing in another installation, so an import gives them their default."""

    objects: ClassVar[TenantManager[Self]] = TenantManager()

    class Meta:
        abstract = True
        base_manager_name = "objects"  # also confines related objects, refresh_from_db() and save()

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.require_visible()
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        self.require_visible()
        return super().delete(*args, **kwargs)

    def require_visible(self) -> None:
        if visible.get() != ALL_CITIES and getattr(self, self.city_column) != current_city_id():
            raise IsolationError(f"This {self._meta.label} row belongs to another city.")


def context_of(row: object) -> AbstractContextManager[None]:
    """The context of the city that a row belongs to. For anything else, the present context stays."""
    city = isinstance(row, CityBoundModel) and getattr(row, row.city_column)
    return city_context(city) if city else nullcontext()


def default_city() -> UUID | None:
    city = visible.get()
    return city if isinstance(city, UUID) else None


def city_field(**options: Any) -> "models.ForeignKey[Any, Any]":
    """The `municipality` column. A busy table redeclares it to drop an index that it has no use for."""
    return models.ForeignKey(
        "tenants.Municipality",
        models.PROTECT,
        default=default_city,
        editable=False,
        related_name="+",
        verbose_name=_("city"),
        **options,
    )


class TenantModel(CityBoundModel):
    """Subclass this for any data that belongs to a city. New rows take their city from the context."""

    municipality = city_field()
    municipality_id: UUID

    class Meta(CityBoundModel.Meta):
        abstract = True
