"""Who receives what. Decided when an event is published, and again before every attempt."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys import scopes
from apikeys.auth.rules import IS_ENTITLED, KEY_IS_VALID, PRODUCTS, agreement_holds
from tenants.db.sql import Statement, rows
from webhooks.endpoints import filters
from webhooks.events import catalog
from webhooks.models import Delivery, Endpoint

_NO_FILTER = "{}"
# The keys are gathered in a subquery. Joined, each would repeat its endpoints' rows, with their filters.
_SELECT = f"""
    SELECT endpoint.municipality_id, endpoint.livemode,
           endpoint.id, endpoint.events, endpoint.scopes, endpoint.disabled_by, endpoint.application_id IS NULL,
           city.is_active, {IS_ENTITLED}, {PRODUCTS},
           application.agreement_reference, application.agreement_ends_at,
           (
               SELECT group_concat(CAST(key.scopes AS text), ',') FROM apikeys_apikey key
               WHERE key.application_id = endpoint.application_id AND key.livemode = endpoint.livemode
                   AND {KEY_IS_VALID}
           ),
           endpoint.filter, endpoint.consent
    FROM webhooks_endpoint endpoint
    JOIN tenants_municipality city ON city.id = endpoint.municipality_id
    JOIN tenants_plan plan ON plan.id = city.plan_id
    LEFT JOIN apikeys_application application ON application.id = endpoint.application_id
    WHERE endpoint.deleted_at IS NULL
"""


def _select(condition: str, *, by_index: bool = False) -> Statement:
    sql = f"{_SELECT} AND {condition}"
    return Statement(sql, postgresql=sql.replace("group_concat", "string_agg"), prepared=True, by_index=by_index)


_OF_CITIES = _select(
    "(endpoint.municipality_id, endpoint.livemode) IN ROWS(wanted: city uuid, livemode boolean) ORDER BY endpoint.id"
)
_OF_ENDPOINTS = _select("endpoint.id = ANY(%(ids)s)")
# With thousands of endpoints, PostgreSQL plans the one above anew for each call, which takes longer than running it.
_FOR_SENDING = _select("endpoint.id = ANY(%(ids)s)", by_index=True)


class Status(models.TextChoices):
    ENABLED = "enabled", _("Enabled")
    DISABLED = "disabled", _("Disabled")
    SUSPENDED = "suspended", _("Suspended")


class Withdrawal(models.TextChoices):
    CITY_INACTIVE = "city_inactive", _("The city is deactivated")
    NOT_ENTITLED = "not_entitled", _("The city's plan does not include the API")
    PRODUCT_NOT_IN_PLAN = "product_not_in_plan", _("The city's plan does not include the product of these events")
    NO_VALID_KEY = "no_valid_key", _("The application has no valid key in this mode")
    OUTSIDE_SCOPES = "outside_scopes", _("The endpoint may receive none of the events chosen for it")
    MISSING_SCOPE = "missing_scope", _("No valid key of the application may read these events")


@dataclass(slots=True)
class Access:
    endpoint_id: UUID
    events: tuple[str, ...]
    max_scopes: frozenset[str]
    disabled_by: str
    granted: frozenset[str]
    """The part of the maximum scopes that some valid key has, and that the plan includes."""
    withdrawal: Withdrawal | Endpoint.Consent | None
    products: tuple[str, ...] | None = None
    """Those of the city's plan, or None for all."""
    filter: str = _NO_FILTER
    """As JSON text."""

    @property
    def has_filter(self) -> bool:
        return self.filter != _NO_FILTER

    def lets_through(self, data: Any) -> bool:
        """`data` is decoded and lacks the personal fields, so that no filter can reveal them."""
        return filters.compiled(self.filter)(data)

    def subscribes_to(self, event_type: str) -> bool:
        known = catalog.event_types.get(event_type)
        return bool(known and known.catalog.read_scope in self.max_scopes and catalog.matches(self.events, event_type))

    def verdict(self, event_type: str) -> Delivery.Status:
        """What becomes of a delivery of this type now: it is sent (pending), held or cancelled."""
        known = catalog.event_types.get(event_type)
        if known and known.catalog.read_scope not in self.max_scopes:
            return Delivery.Status.CANCELLED
        # A type whose catalogue this process lacks is held, so that a wrong set-up loses nothing.
        readable = known.catalog.read_scope in self.granted if known else event_type == catalog.TEST_TYPE
        is_open = readable and not self.withdrawal and not self.disabled_by
        return Delivery.Status.PENDING if is_open else Delivery.Status.HELD

    def sees_personal(self, event_type: str) -> bool:
        known = catalog.event_types.get(event_type)
        return bool(known and known.catalog.personal_scope in self.granted)

    @property
    def wanted(self) -> frozenset[str]:
        """The read scopes of the events that make a delivery. Without any, nothing is sent and nothing is held."""
        return self.max_scopes.intersection(catalog.scopes_for(self.events))

    @property
    def reason(self) -> Endpoint.DisabledBy | Withdrawal | Endpoint.Consent | None:
        if self.disabled_by:
            return Endpoint.DisabledBy(self.disabled_by)
        if self.withdrawal or self.events == (catalog.TEST_TYPE,):
            return self.withdrawal
        if not self.wanted:
            return Withdrawal.OUTSIDE_SCOPES
        if not scopes.in_plan(self.wanted, self.products):
            return Withdrawal.PRODUCT_NOT_IN_PLAN
        return None if self.wanted & self.granted else Withdrawal.MISSING_SCOPE

    @property
    def status(self) -> Status:
        return Status.DISABLED if self.disabled_by else Status.SUSPENDED if self.reason else Status.ENABLED


class _Row(NamedTuple):
    city_id: UUID
    livemode: bool
    endpoint_id: UUID
    events: str
    max_scopes: str
    disabled_by: str
    belongs_to_city: bool
    city_is_active: bool
    entitled: bool
    products: str | None
    agreement_reference: str | None
    agreement_ends_at: datetime | None
    key_scopes: str | None
    """A JSON list for each of the application's valid keys, separated by commas."""
    filter: str
    consent: str


def access_in_cities(wanted: set[tuple[UUID, bool]]) -> dict[tuple[UUID, bool], list[Access]]:
    """The endpoints of each of these cities and modes, oldest first."""
    now = timezone.now()
    found: dict[tuple[UUID, bool], list[Access]] = {city_and_mode: [] for city_and_mode in wanted}
    for row in _OF_CITIES.fetch(_Row, wanted=rows(wanted), now=now):
        found[row.city_id, row.livemode].append(_access(row, now))
    return found


def access_of(endpoint_ids: Iterable[UUID], *, for_sending: bool = False) -> dict[UUID, Access]:
    """`for_sending` is for the send loop, which calls this outside any transaction."""
    now, statement = timezone.now(), _FOR_SENDING if for_sending else _OF_ENDPOINTS
    return {row.endpoint_id: _access(row, now) for row in statement.fetch(_Row, ids=list(endpoint_ids), now=now)}


def _access(row: _Row, now: datetime) -> Access:
    max_scopes = frozenset(() if row.consent else _names(row.max_scopes))  # without consent, nothing is even kept
    held = max_scopes if row.belongs_to_city else max_scopes & _names_in_any(row.key_scopes or "")
    has_agreement = agreement_holds(row.agreement_reference or "", row.agreement_ends_at, now)
    sold = _names(row.products) if row.products else None
    granted = scopes.in_plan(scopes.effective(held, has_agreement=has_agreement), sold)
    return Access(
        row.endpoint_id, _names(row.events), max_scopes, row.disabled_by, granted, _withdrawal(row), sold, row.filter
    )


def _withdrawal(row: _Row) -> Withdrawal | Endpoint.Consent | None:
    if row.consent:
        return Endpoint.Consent(row.consent)
    if not row.city_is_active:
        return Withdrawal.CITY_INACTIVE
    if not row.entitled:
        return Withdrawal.NOT_ENTITLED
    return None if row.belongs_to_city or row.key_scopes else Withdrawal.NO_VALID_KEY


@lru_cache(maxsize=1024)
def _names(json_list: str) -> tuple[str, ...]:
    return msgspec.json.decode(json_list, type=tuple[str, ...])


@lru_cache(maxsize=1024)
def _names_in_any(json_lists: str) -> frozenset[str]:
    return frozenset().union(*msgspec.json.decode(f"[{json_lists}]", type=list[list[str]]))
