"""Whether a key is valid, an agreement holds and a city is entitled.

A rule that both Python and the database apply has its spellings side by side here, and a test shows that they agree.
The SQL expects tables named `key`, `application`, `city` and `plan`.
"""

from datetime import datetime

from django.db.models import Q

from tenants.models import Municipality

KEY_IS_VALID = "key.revoked_at IS NULL AND (key.expires_at IS NULL OR key.expires_at > %(now)s)"


def key_is_valid(revoked_at: datetime | None, expires_at: datetime | None, now: datetime) -> bool:
    return revoked_at is None and (expires_at is None or expires_at > now)


def valid_keys(now: datetime) -> Q:
    return Q(revoked_at=None) & (Q(expires_at=None) | Q(expires_at__gt=now))


# The operator's own applications are exempt from the plan. A city's own endpoint has no application.
IS_ENTITLED = "(coalesce(application.is_operator, FALSE) OR coalesce(city.api_override, plan.includes_api))"
PRODUCTS = "CASE WHEN NOT coalesce(application.is_operator, FALSE) THEN plan.products END"
RATE_LIMIT = "CASE WHEN NOT application.is_operator THEN coalesce(city.rate_limit_override, plan.rate_limit) END"


def is_entitled(city: Municipality, *, is_operator: bool) -> bool:
    return is_operator or city.has_api


def products_of(city: Municipality, *, is_operator: bool) -> list[str] | None:
    """None stands for all."""
    return None if is_operator else city.plan.products


def agreement_holds(reference: str, ends_at: datetime | None, now: datetime) -> bool:
    return bool(reference) and (ends_at is None or ends_at > now)
