"""An endpoint's maximum scopes: the most that it may receive, whatever its application's keys gain later."""

from collections.abc import Collection, Iterable

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from apikeys.keys import scopes_of_keys
from apikeys.scopes import complete
from webhooks.events import catalog
from webhooks.models import Endpoint


def decide(endpoint: Endpoint, *, earlier_events: Collection[str]) -> list[str]:
    """Choosing a type adds its scope. Choosing `*` adds none. Callers check that the chooser may grant it."""
    # A scope whose product is switched off stays, for when it comes back.
    switched_off = set(endpoint.scopes) - catalog.reading_scopes()
    if endpoint.application_id is None:  # the city's own gets all that is chosen for it, and nothing personal
        return sorted(switched_off | catalog.scopes_for(endpoint.events))
    newly_chosen = set(endpoint.events).difference(earlier_events)
    scopes = {*endpoint.scopes, *catalog.named_scopes(newly_chosen)}
    return sorted(scopes.union(complete(scopes - switched_off)))


def default(events: Collection[str], held: set[str]) -> list[str]:
    """For an endpoint that the operator brings, perhaps before any key.

    `*` reaches no further than the scopes `held` by its application's keys, or they could not manage the endpoint.
    """
    needed = catalog.scopes_for(events)
    return sorted(catalog.named_scopes(events) | (needed & held) or needed)


def from_keys(endpoint: Endpoint) -> list[str]:
    """What a new endpoint starts from if its maker names no scopes. Unlike `default`, `*` needs a key first."""
    held = catalog.scopes_for(endpoint.events) & scopes_of_keys(endpoint.application_id, endpoint.livemode)
    if catalog.EVERYTHING in endpoint.events and not held and not catalog.named_scopes(endpoint.events):
        message = _(
            "This endpoint would receive nothing, because the application has no valid key in this mode that may "
            "read events. Issue such a key first, or tick single event types."
        )
        raise ValidationError({"events": message})
    return sorted(held)


def check(names: Iterable[str]) -> None:
    if others := sorted(set(names) - catalog.reading_scopes()):
        raise ValidationError(_("%(name)s is not a scope for reading events.") % {"name": others[0]})
