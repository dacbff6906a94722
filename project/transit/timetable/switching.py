"""Making a draft the city's timetable."""

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from project.transit.bookings.review import review_bookings
from project.transit.gtfs.exports import current_export
from project.transit.models import Timetable
from project.transit.timetable import versions
from tenants import changes, jobs
from tenants.audit import Action, Actor
from tenants.errors import Conflict

REPLACED = Action("timetable.replaced", _("Timetable replaced"))

EXPIRED = _("This import has expired. Upload the file again.")


@transaction.atomic
def switch_to(draft: Timetable, source: str, *, actor: Actor, expected: str | None = None) -> None:
    """The bookings move in the same transaction, so a sold seat never looks free. `expected` is the review's."""
    changes.lock_city()
    now = timezone.now()
    if not changes.lock(draft).discard_after or draft.discard_after <= now:  # type: ignore[operator]
        raise Conflict(EXPIRED)
    Timetable.objects.filter(is_current=True).update(is_current=False, discard_after=now + versions.GRACE)
    draft.is_current, draft.discard_after, draft.revision = True, None, draft.revision + 1
    draft.save()
    REPLACED.record(actor, draft, after={"name": source})
    review_bookings(expected=expected)
    jobs.run_soon(current_export)  # the export that was prepared is of no use if booking settings have changed since
