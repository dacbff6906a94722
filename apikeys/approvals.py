"""Finding the keys that publish without the operator's approval, without reading all keys.

Which scopes publish depends on the catalogues that are loaded, so no index can pick these keys out. Instead, a key
with nothing to approve notes for which publishing scopes that holds, and is passed over while those stay the same.
"""

from collections.abc import Collection
from functools import reduce
from operator import or_

from django.db import connection
from django.db.models import Q, QuerySet

from apikeys import scopes
from apikeys.models import ApiKey
from tenants.context import all_cities
from tenants.db.batches import in_batches
from tenants.encryption.digests import plain_digest


def lists_any(field: str, names: Collection[str]) -> Q:
    """SQLite cannot look for an item in JSON, so there it searches the list's text."""
    if connection.vendor == "postgresql" and names:
        return Q((f"{field}__has_any_keys", sorted(names)))
    return reduce(or_, (Q((f"{field}__icontains", f'"{name}"')) for name in names), Q(pk__in=[]))


def present_mark() -> str:
    return plain_digest(" ".join(sorted(scopes.publishing)))[:16]


def awaiting_approval() -> QuerySet[ApiKey]:
    return _unmarked().filter(_has_unapproved_scope())


def mark_cleared_keys() -> None:
    """Has much to do only after an upgrade, or once the catalogues have other write scopes."""
    with all_cities():
        in_batches(_unmarked().exclude(_has_unapproved_scope()), lambda keys: keys.update(cleared_for=present_mark()))


def _unmarked() -> QuerySet[ApiKey]:
    """Two ranges, because an index does not serve "not equal"."""
    differs = Q(cleared_for__lt=present_mark()) | Q(cleared_for__gt=present_mark())
    return ApiKey.objects.filter(differs, livemode=True, revoked_at=None)


def _has_unapproved_scope() -> Q:
    each = (lists_any("scopes", [name]) & ~lists_any("approved_scopes", [name]) for name in scopes.publishing)
    return ApiKey.valid() & reduce(or_, each, Q(pk__in=[]))
