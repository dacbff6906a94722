"""The requests that a delivery's attempts made, rebuilt from the event and the endpoint's revision at the time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from django.conf import settings

from webhooks.destinations.http.bodies import Shape
from webhooks.destinations.http.profiles import PROFILES, Secret, Signing, new_secret
from webhooks.destinations.templates import BodyTooLarge
from webhooks.models import Attempt, Delivery, Event, Revision

HIDDEN = "…"


@dataclass(frozen=True)
class Request:
    event: Event
    revision: Revision
    is_recorded: bool = False
    """If not, `revision` is the endpoint's present one, and may differ from what was used."""
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def body(self) -> str:
        """Without the personal fields. Of a batch that held other events too, it is this event's part."""
        shape = self._shape._replace(is_batch=False) if self.batch_size > 1 else self._shape
        try:
            return shape.body([self.event.message(with_personal=False)]).decode()
        except BodyTooLarge:  # so nothing was sent, as the attempt says
            return ""

    @property
    def batch_size(self) -> int:
        """How many events the request held. 0 if it was no batch, or is still to come."""
        return int(self._attempt.get("batch_size", 0))

    @property
    def headers(self) -> dict[str, str]:
        """What differs between two signings is made anew for each attempt, and is stored nowhere."""
        profile, envelope = self._shape.profile, self._shape.envelope([self.event.message(with_personal=False)])
        if self._shape.is_batch:
            envelope = envelope._replace(id=self._attempt.get("batch_id", HIDDEN))
        one, other = (
            profile.headers_for(envelope, b"", Signing(settings.STADTTOR_BRAND, [Secret(new_secret())], time))
            for time in (0, 1)
        )
        ours = {name: value if value == other[name] else HIDDEN for name, value in one.items()}
        return dict.fromkeys(self.revision.header_names, HIDDEN) | ours

    @property
    def omits_personal(self) -> bool:
        """Whether the real body had, or may have had, personal fields that `body` lacks."""
        unknown = bool(self.event.personal)
        return bool(self._attempt.get("with_personal", unknown))

    @property
    def _attempt(self) -> Mapping[str, Any]:
        return self.attempts[-1] if self.attempts else {}

    @property
    def _shape(self) -> Shape:
        revision = self.revision
        city = self._attempt.get("city") or (self.event.municipality.slug if revision.template else "")
        return Shape(PROFILES[revision.profile], revision.batch_size > 1, revision.template, city)


def requests_of(delivery: Delivery) -> list[Request]:
    """One for each run of attempts that were made alike, oldest first. Before any attempt, the one to come."""
    present = delivery.endpoint.present_revision
    earlier = delivery.endpoint.revisions.filter(number__in={one.get("revision") for one in delivery.attempts})
    known: dict[int | None, Revision] = {revision.number: revision for revision in (*earlier, present)}
    return [
        Request(delivery.event, known.get(number, present), number in known, list(attempts))
        for (number, *_others), attempts in groupby(delivery.attempts, _how_made)
    ] or [Request(delivery.event, present)]


def _how_made(attempt: Attempt) -> tuple[int | None, str | None, str | None]:
    return attempt.get("revision"), attempt.get("batch_id"), attempt.get("city")


def last_request(delivery: Delivery) -> Request:
    return requests_of(delivery)[-1]
