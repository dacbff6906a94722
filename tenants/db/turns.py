"""Working off a table that all cities share, so that one city's backlog does not keep the others waiting."""

from typing import TypeVar

from django.db import models

from tenants.isolation import TenantModel

M = TypeVar("M", bound=TenantModel)


def next_in_turn(rows: models.QuerySet[M], previous: M | None) -> M | None:
    """The oldest row of the city that follows the previous row's city."""
    rows = rows.order_by("municipality_id", "pk")
    return (previous and rows.filter(municipality_id__gt=previous.municipality_id).first()) or rows.first()
