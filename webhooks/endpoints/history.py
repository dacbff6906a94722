"""The endpoints' part of the access history: when each was enabled, where it pointed and what it could receive."""

from collections.abc import Iterator
from uuid import UUID

from django.utils.translation import gettext as _

from apikeys.access_history import Period, spans
from tenants.ids import public_id
from webhooks.endpoints.editing import CHANGED, CREATED, DELETED, DISABLED, ENABLED
from webhooks.models import ENDPOINT_PREFIX


def periods() -> Iterator[Period]:
    for span in spans([CREATED, CHANGED, DISABLED, ENABLED, DELETED], ["origin", "events", "scopes", "disabled_by"]):
        values = span.values
        if not values.get("disabled_by"):
            name = public_id(ENDPOINT_PREFIX, UUID(span.opened.object_id))
            details = f"{values['origin']} ({', '.join(values['events'])})"
            yield span.period(_("Webhook endpoint"), values["application"] or "", name, details=details)
