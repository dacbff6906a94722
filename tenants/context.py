"""The city context: which city the running code may see. Outside any, tenant queries raise."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Final, Literal
from uuid import UUID

if TYPE_CHECKING:
    from tenants.models import Municipality

ALL_CITIES: Final = "*"

Visibility = UUID | Literal["*"] | None

visible: ContextVar[Visibility] = ContextVar("visible", default=None)


class IsolationError(RuntimeError):
    """Code touched tenant data outside a city's context, or another city's data inside one."""


def city_context(city: "Municipality | UUID | str") -> AbstractContextManager[None]:
    """Confine the block to one city, given as a municipality or its id. Opens no transaction."""
    if isinstance(city, str):
        city = UUID(city)
    return _seeing(city if isinstance(city, UUID) else city.id)


def all_cities() -> AbstractContextManager[None]:
    """The only way to see across cities. Searching for this name finds every such path."""
    return _seeing(ALL_CITIES)


def current_city_id() -> UUID:
    city = visible.get()
    if not isinstance(city, UUID):
        raise IsolationError("This needs one city: wrap the call in tenants.context.city_context(city).")
    return city


@contextmanager
def _seeing(cities: Visibility) -> Iterator[None]:
    token = visible.set(cities)
    try:
        yield
    finally:
        visible.reset(token)
