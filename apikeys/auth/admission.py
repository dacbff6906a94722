"""Whether a valid key comes from one of its allowed networks."""

import logging
import time
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from django.utils import timezone

from apikeys.auth import networks
from apikeys.auth.callers import Caller, identify_all
from apikeys.models import KeyUsage
from apikeys.operator.callers import identify_operators
from tenants import retention
from tenants.client_addresses import Address, address_of, parse_address
from tenants.context import all_cities, city_context
from tenants.db.batches import in_batches

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_NOTES = 60
_SECONDS_BETWEEN_ADDRESSES = 1

_noted: dict[str, tuple[Address | None, float]] = {}


class Credentials(NamedTuple):
    """What a request brings to be let in."""

    token: str
    address: Address | None
    operator_token: str
    client_address: str
    """Of the client for which the operator's own service asks."""

    @classmethod
    def of(cls, token: str, environ: Mapping[str, Any]) -> "Credentials":
        return cls(
            token,
            address_of(environ),
            environ.get("HTTP_STADTTOR_OPERATOR_KEY", ""),
            environ.get("HTTP_STADTTOR_CLIENT_ADDRESS", ""),
        )


class Stray(NamedTuple):
    """A valid key that came from outside its networks, or through a service whose operator key is not valid."""

    caller: Caller
    address: Address | None
    has_bad_operator_key: bool


def admit_all(presented: Collection[Credentials]) -> dict[Credentials, Caller | Stray]:
    """Leaves out those without a valid key. One statement, and a second only if an operator key matters."""
    callers = identify_all({one.token for one in presented})
    found = {one: callers[one.token] for one in presented if one.token in callers}
    limited = [one for one, caller in found.items() if caller.allowed_networks]
    operators = identify_operators({one.operator_token for one in limited})
    strays = {}
    for one in limited:
        if one.operator_token and one.operator_token not in operators:
            # The service's own address may lie within the key's networks, and would then let everyone through.
            strays[one] = Stray(found[one], None, has_bad_operator_key=True)
            continue
        address = parse_address(one.client_address) if one.operator_token else one.address
        if not networks.allow(found[one].allowed_networks, address):
            strays[one] = Stray(found[one], address, has_bad_operator_key=False)
    return {**found, **strays}


def note_refusal(stray: Stray) -> None:
    """For the admin, which tells the reason that the 401 does not. A flood of such requests causes few writes."""
    caller, address, has_bad_operator_key = stray
    now = time.monotonic()
    if earlier := _noted.get(caller.key_id):
        pause = _SECONDS_BETWEEN_NOTES if earlier[0] == address else _SECONDS_BETWEEN_ADDRESSES
        if now < earlier[1] + pause:
            return
    _noted[caller.key_id] = address, now
    if has_bad_operator_key:  # the operator's to mend, and no reason to tell the city of a theft
        logger.warning("Stadttor-Operator-Key is not valid, so the key %s was refused", caller.key_id)
        return
    with city_context(caller.city_id):
        usage = KeyUsage.objects.filter(key=caller.key_id)
        usage.update(refused_at=timezone.now(), refused_address=str(address or ""))


def forget_old_refusals() -> None:
    """The address may be a person's."""
    with all_cities():
        old = KeyUsage.objects.filter(refused_at__lt=retention.cutoff())
        in_batches(old, lambda batch: batch.update(refused_at=None, refused_address=""))
