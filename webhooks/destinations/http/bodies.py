"""A request's body and envelope, from the endpoint's profile, batch size and template. Sending and the log share it."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from webhooks.destinations import templates
from webhooks.destinations.http.profiles import JSON, Envelope, Profile
from webhooks.destinations.interface import Message


class Shape(NamedTuple):
    profile: Profile
    is_batch: bool
    template: str
    city: str
    """The slug, which a template may name."""

    def body(self, messages: Sequence[Message]) -> bytes:
        """Raises `templates.BodyTooLarge`."""
        if self.is_batch:
            return b"[%b]" % b",".join(map(self.profile.body, messages))
        [message] = messages
        return templates.render(self.template, message, self.city) if self.template else self.profile.body(message)

    def envelope(self, messages: Sequence[Message]) -> Envelope:
        if self.is_batch:
            return Envelope(batch_id(messages), None, self.profile.batch_media_type)
        return Envelope(messages[0].id, messages[0].type, JSON if self.template else self.profile.media_type)


def batch_id(messages: Sequence[Message]) -> str:
    """Equal only for the same events, so a receiver may drop a request whose `webhook-id` it has seen."""
    return "batch_" + hashlib.sha256(" ".join([message.id for message in messages]).encode()).hexdigest()[:32]
