"""The city context: which city the running code may see. Outside any, tenant queries raise."""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Final, Literal
from uuid import UUID

if TYPE_CHECKING:
    from tenants.models import Municipality

ALL_CITIES: Final = "*"
NO_CITY: Final = "none"
"""What PostgreSQL is told outside any context. A session that has told it nothing gets an error instead of no rows."""

Visibility = UUID | Literal["*"] | None

visible: ContextVar[Visibility] = ContextVar("visible", default=None)


class IsolationError(RuntimeError):
    """Code touched tenant data outside a city's context, or another city's data inside one."""


def city_context(city: "Municipality | UUID | str") -> AbstractContextManager[None]:
    """Confine the block to one city, given as a municipality or its id. Opens no transaction."""
    if isinstance(city, str):
        city = UUID(city)
    return _Seeing(city if isinstance(city, UUID) else city.id)


def all_cities() -> AbstractContextManager[None]:
    """The only way to see across cities. Searching for this name finds every such path."""
    return _Seeing(ALL_CITIES)


def current_city_id() -> UUID:
    city = visible.get()
    if not isinstance(city, UUID):
        raise IsolationError("This needs one city: wrap the call in tenants.context.city_context(city).")
    return city


class _Seeing(AbstractContextManager[None]):
    """A class and not a generator, which is slower: every API request enters two."""

    def __init__(self, cities: Visibility) -> None:
        self._cities = cities

    def __enter__(self) -> None:
        self._token = visible.set(self._cities)

    def __exit__(self, *error: object) -> None:
        visible.reset(self._token)
