"""Which kind of destination serves an endpoint."""

from functools import lru_cache

from webhooks.destinations.config import EndpointConfig
from webhooks.destinations.http.destination import HttpDestination
from webhooks.destinations.interface import Destination


@lru_cache(maxsize=4096)
def destination_for(config: EndpointConfig) -> Destination:
    return HttpDestination(config)
