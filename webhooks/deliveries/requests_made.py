"""The requests that a delivery's attempts made, rebuilt from the event and the endpoint's revision at the time."""

from dataclasses import dataclass, field
from itertools import groupby

from django.conf import settings

from webhooks.destinations.http.profiles import PROFILES, Secret, Signing, new_secret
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
        """Without the personal fields."""
        return PROFILES[self.revision.profile].body(self.event.message(with_personal=False)).decode()

    @property
    def headers(self) -> dict[str, str]:
        """What differs between two signings is made anew for each attempt, and is stored nowhere."""
        profile, message = PROFILES[self.revision.profile], self.event.message(with_personal=False)
        one, other = (
            profile.headers(message, b"", Signing(settings.STADTTOR_BRAND, [Secret(new_secret())], time))
            for time in (0, 1)
        )
        ours = {name: value if value == other[name] else HIDDEN for name, value in one.items()}
        return dict.fromkeys(self.revision.header_names, HIDDEN) | ours

    @property
    def omits_personal(self) -> bool:
        """Whether the real body had, or may have had, personal fields that `body` lacks."""
        unknown = bool(self.event.personal)
        return self.attempts[-1].get("with_personal", unknown) if self.attempts else unknown


def requests_of(delivery: Delivery) -> list[Request]:
    """One for each run of attempts that were made alike, oldest first. Before any attempt, the one to come."""
    present = delivery.endpoint.present_revision
    earlier = delivery.endpoint.revisions.filter(number__in={one.get("revision") for one in delivery.attempts})
    known: dict[int | None, Revision] = {revision.number: revision for revision in (*earlier, present)}
    return [
        Request(delivery.event, known.get(number, present), number in known, list(attempts))
        for number, attempts in groupby(delivery.attempts, lambda attempt: attempt.get("revision"))
    ] or [Request(delivery.event, present)]


def last_request(delivery: Delivery) -> Request:
    return requests_of(delivery)[-1]
