from webhooks.models.deliveries import DELIVERY_PREFIX, MISSED, Attempt, Delivery, Recovery
from webhooks.models.dispatch import Heartbeat, Lane, Tally
from webhooks.models.endpoints import ENDPOINT_PREFIX, Endpoint, Revision
from webhooks.models.events import EVENT_PREFIX, Event, Feed, LiveUpdate, join_fields

__all__ = [
    "DELIVERY_PREFIX",
    "ENDPOINT_PREFIX",
    "EVENT_PREFIX",
    "MISSED",
    "Attempt",
    "Delivery",
    "Endpoint",
    "Event",
    "Feed",
    "Heartbeat",
    "Lane",
    "LiveUpdate",
    "Recovery",
    "Revision",
    "Tally",
    "join_fields",
]
