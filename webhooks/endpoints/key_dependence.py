"""How endpoints depend on their application's keys: what ending a key takes from them, and what a key could add."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from uuid import UUID

from django.db import transaction

from apikeys.models import ApiKey, Application
from tenants import changes
from tenants.audit import Actor
from webhooks.endpoints.editing import disable_endpoint, update_endpoint
from webhooks.events import catalog
from webhooks.models import Endpoint


class Loss(NamedTuple):
    key: ApiKey
    endpoint: Endpoint
    scopes: frozenset[str]
    stops: bool
    """It would receive nothing at all."""


def losses(keys: Sequence[ApiKey]) -> list[Loss]:
    """What enabled endpoints would lose if one of these keys alone were revoked. Two queries for any number."""
    applications = {key.application_id for key in keys}
    valid = set(ApiKey.objects.filter(ApiKey.valid(), application__in=applications).select_related("application"))
    holders: defaultdict[object, Counter[str]] = defaultdict(Counter)
    for key in valid:
        holders[_owner(key)].update(key.effective_scopes)
    endpoints = defaultdict(list)
    for endpoint in Endpoint.existing().filter(application__in=applications, disabled_by="").order_by("id"):
        endpoints[_owner(endpoint)].append(endpoint)
    found = []
    for key in valid.intersection(keys):
        remaining = set(holders[_owner(key)] - Counter(key.effective_scopes))
        for endpoint in endpoints[_owner(key)]:
            wanted = _useful_scopes(endpoint).intersection(endpoint.scopes)
            if lost := (wanted & key.effective_scopes) - remaining:
                found.append(Loss(key, endpoint, lost, stops=not wanted & remaining))
    return found


def endpoints_beside(key: ApiKey) -> list[Endpoint]:
    return list(Endpoint.existing().filter(application=key.application_id, livemode=key.livemode).order_by("id"))


def shortfall(key: ApiKey, endpoint: Endpoint) -> frozenset[str]:
    """The key's scopes that would bring the endpoint more of what it subscribes to, but are beyond its maximum."""
    return (_useful_scopes(endpoint) & key.effective_scopes).difference(endpoint.scopes)


@transaction.atomic
def raise_max_scopes(key: ApiKey, endpoints: Iterable[Endpoint], *, actor: Actor) -> None:
    for endpoint in map(changes.lock, endpoints):
        update_endpoint(endpoint, scopes=sorted({*endpoint.scopes, *shortfall(key, endpoint)}), actor=actor)


def disable_endpoints(endpoints: Iterable[Endpoint], actor: Actor) -> None:
    for endpoint in endpoints:
        disable_endpoint(endpoint, actor=actor)


def disable_endpoints_of(application: Application, actor: Actor) -> None:
    """Without keys they are suspended anyway. Disabled, they do not come back with a later key."""
    disable_endpoints(Endpoint.existing().filter(application=application).order_by("id"), actor)


def _owner(row: ApiKey | Endpoint) -> tuple[UUID | None, bool]:
    return row.application_id, row.livemode


def _useful_scopes(endpoint: Endpoint) -> frozenset[str]:
    reading = catalog.scopes_for(endpoint.events)
    personal = (c.personal_scope for c in catalog.catalogs.values() if c.personal_scope and c.read_scope in reading)
    return frozenset([*reading, *personal])
