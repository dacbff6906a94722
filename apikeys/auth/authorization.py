"""What a caller may do: scope, plan and rate limit, in that order."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from apikeys.auth.callers import Caller
from apikeys.auth.usage import Quota
from apikeys.scopes import NotEntitled
from tenants import products


class Needs(NamedTuple):
    """What a request asks of its caller."""

    any_of: Sequence[str] = ()
    """Scopes of which one will do."""
    all_of: Collection[str] = ()
    plan: bool = True
    check_content: Callable[[], None] | None = None
    """Requires the scopes that depend on what the request's body names."""
    product: str | None = None
    """The one that the route belongs to."""


class RateLimited(Exception):
    def __init__(self, quota: Quota) -> None:
        super().__init__(f"This key may make {quota.limit} requests a minute.")
        self.quota = quota


def authorize(caller: Caller, needs: Needs, quota: Quota) -> None:
    """Raises `MissingScope`, `NotEntitled` or `RateLimited`. `quota` is from `count_use`, since refusals count too."""
    if needs.any_of:
        caller.require_any(needs.any_of)
    caller.require(*needs.all_of)
    if needs.check_content and quota.granted:  # A key over its limit must not cost the server a parsed body.
        needs.check_content()
    if needs.plan and not caller.entitled:
        raise NotEntitled("The city's plan does not include the API.")
    if needs.product and not products.includes(caller.products, needs.product):
        raise NotEntitled.to(needs.product)
    if not quota.granted:
        raise RateLimited(quota)
