"""From the text of a key to who is calling, in one statement. Nothing is cached, so a revocation is immediate."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from uuid import UUID

import msgspec
from django.utils.functional import cached_property

from apikeys import scopes
from apikeys.auth import tokens
from apikeys.auth.rules import IS_ENTITLED, KEY_IS_VALID, PRODUCTS, RATE_LIMIT, agreement_holds
from apikeys.scopes import MissingScope, NotEntitled
from tenants.audit import Actor, Channel
from tenants.context import all_cities
from tenants.db.sql import Statement, rows

_FIND = Statement(
    f"""
    SELECT key.id, key.digest, key.livemode, key.scopes, key.allowed_networks, key.expires_at,
           application.id, application.name, application.agreement_reference, application.agreement_ends_at,
           city.id, city.slug, city.name, city.timezone, {IS_ENTITLED}, {PRODUCTS}, {RATE_LIMIT}
    FROM ROWS(digests: digest text) wanted
    JOIN apikeys_apikey key ON key.digest = wanted.digest
    JOIN apikeys_application application ON application.id = key.application_id
    JOIN tenants_municipality city ON city.id = key.municipality_id
    JOIN tenants_plan plan ON plan.id = city.plan_id
    WHERE city.is_active AND {KEY_IS_VALID}
    """,
    prepared=True,
)


class Caller(msgspec.Struct, array_like=True, dict=True):
    """A row of `_FIND`."""

    key_id: str
    digest: str
    livemode: bool
    scopes_json: str
    networks_json: str
    expires_at: datetime | None
    application_id: UUID
    application_name: str
    agreement_reference: str
    agreement_ends_at: datetime | None
    city_id: UUID
    city_slug: str
    city_name: str
    city_timezone: str
    entitled: bool
    products_json: str | None
    rate_limit: int | None
    """Requests per minute; the operator's own applications have no limit."""

    @cached_property
    def granted_scopes(self) -> list[str]:
        return msgspec.json.decode(self.scopes_json, type=list[str])

    @property
    def allowed_networks(self) -> list[str]:
        return msgspec.json.decode(self.networks_json, type=list[str])

    @cached_property
    def products(self) -> list[str] | None:
        """Those of the city's plan, or None for all."""
        return msgspec.json.decode(self.products_json, type=list[str]) if self.products_json else None

    @cached_property
    def scopes(self) -> frozenset[str]:
        """The granted scopes that are in effect."""
        return scopes.in_plan(self._scopes_whatever_the_plan(), self.products)

    def _scopes_whatever_the_plan(self) -> frozenset[str]:
        has_agreement = agreement_holds(self.agreement_reference, self.agreement_ends_at, datetime.now(UTC))
        return scopes.effective(self.granted_scopes, has_agreement=has_agreement)

    @property
    def effective_scopes(self) -> list[str]:
        return sorted(self.scopes)

    @property
    def for_log(self) -> dict[str, str]:
        return {"city": self.city_slug, "key_id": self.key_id}

    @property
    def actor(self) -> Actor:
        return Actor(Channel.API, f"{self.application_name} ({self.key_id})")

    def require(self, *names: str) -> None:
        """Require every one of these scopes, and then that the plan includes their products."""
        if lacking := set(names) - self.scopes:
            if missing := lacking - self._scopes_whatever_the_plan():
                raise MissingScope(min(missing))
            raise NotEntitled.to(scopes.registry[min(lacking)].product)

    def require_any(self, names: Sequence[str]) -> None:
        if self.scopes.isdisjoint(names):
            if held := self._scopes_whatever_the_plan().intersection(names):
                raise NotEntitled.to(scopes.registry[min(held)].product)
            raise MissingScope(*names)


def identify(token: str) -> Caller | None:
    return identify_all([token]).get(token)


def identify_all(texts: Iterable[str]) -> dict[str, Caller]:
    """The caller of each text that is a valid key. Whether it may come from where it does is for `admission`."""
    if not (by_digest := tokens.by_digest(texts)):
        return {}
    with all_cities():
        found = _FIND.fetch(Caller, digests=rows((one,) for one in by_digest), now=datetime.now(UTC))
    return {by_digest[caller.digest]: caller for caller in found}
