"""The dashboard's live panel. The browser asks for it again each second."""

from typing import Any

import msgspec
from django.http import HttpRequest
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from tenants.admin.pages import Page
from webhooks.admin.display import summaries
from webhooks.deliveries.log import newest
from webhooks.deliveries.retention import LIVE_UPDATE_LIFETIME
from webhooks.models import LiveUpdate

_ROWS = 6
_FIELDS = 6


def activity(request: HttpRequest) -> dict[str, Any]:
    updates = LiveUpdate.objects.filter(updated_at__gt=timezone.now() - LIVE_UPDATE_LIFETIME).order_by("-updated_at")
    return {
        "updates": [(update, _readings(update)) for update in updates[:_ROWS]],
        "rows": summaries(entry.id for entry in newest(_ROWS)),
    }


def _readings(update: LiveUpdate) -> list[tuple[str, str]]:
    data = msgspec.json.decode(update.data)
    plain = [(n, v) for n, v in data.items() if n not in ("id", "object") and isinstance(v, str | int | float)]
    return [(Truncator(name).chars(40), Truncator(str(value)).chars(40)) for name, value in plain[:_FIELDS]]


class LiveFragment(Page):
    name = "live"
    title = _("Live activity")
    per_object = False
    has_button = False
    template_name = "webhooks/activity.html"

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return activity(self.request)
