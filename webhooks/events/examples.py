"""A type's example as an event, for tests and previews."""

from django.core.exceptions import ValidationError

from apikeys import payloads
from webhooks.events import catalog
from webhooks.events.publishing import draft
from webhooks.models import Event


def example_event(type: str) -> Event:
    """In the present city, in test mode and outside the feed. It is not stored."""
    known = catalog.find_type(type)
    try:
        catalog.check_pattern(type)
    except ValidationError as error:
        raise ValidationError({"type": error.messages}) from error
    event = draft(type, payloads.read(payloads.encode(known.example)), livemode=False)
    event.position, event.subject = Event.NOT_IN_FEED, ""  # it is about nobody, so sending it discloses nothing
    return event
