"""The dashboard's panel of current activity. The browser asks for it again each second."""

from typing import Any

import msgspec
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from tenants.admin.pages import Page
from tenants.admin.products import sold_here
from webhooks.admin.delivery_display import summaries
from webhooks.admin.holdups import no_worker
from webhooks.deliveries.log import newest
from webhooks.events import catalog, readings
from webhooks.models import Reading

_ROWS = 6
_FIELDS = 6


def activity(request: HttpRequest) -> dict[str, Any]:
    shown = readings.current().filter(type__in=[known.name for known in catalog.types_in(sold_here())])
    return {
        "readings": [(reading, _values(reading)) for reading in shown[:_ROWS]],
        "rows": summaries(entry.id for entry in newest(_ROWS)),
        "no_worker": no_worker(),
    }


def _values(reading: Reading) -> list[tuple[str, str]]:
    data = msgspec.json.decode(reading.data)
    plain = [(n, v) for n, v in data.items() if n not in ("id", "object") and isinstance(v, str | int | float)]
    return [(Truncator(name).chars(40), Truncator(str(value)).chars(40)) for name, value in plain[:_FIELDS]]


class ActivityFragment(Page):
    name = "live"
    title = _("Current activity")
    per_object = False
    has_button = False
    template_name = "webhooks/activity.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return activity(self.request)
