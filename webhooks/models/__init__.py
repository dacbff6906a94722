from webhooks.models.deliveries import DELIVERY_PREFIX, MISSED, Attempt, Delivery, Recovery
from webhooks.models.dispatch import EndpointState, Heartbeat, HourlyStatistics, Wakeup
from webhooks.models.endpoints import ENDPOINT_PREFIX, Endpoint, Revision
from webhooks.models.events import EVENT_PREFIX, Event, Feed, Reading, join_fields

__all__ = [
    "DELIVERY_PREFIX",
    "ENDPOINT_PREFIX",
    "EVENT_PREFIX",
    "MISSED",
    "Attempt",
    "Delivery",
    "Endpoint",
    "EndpointState",
    "Event",
    "Feed",
    "Heartbeat",
    "HourlyStatistics",
    "Reading",
    "Recovery",
    "Revision",
    "Wakeup",
    "join_fields",
]
