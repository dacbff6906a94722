"""The signature calculator. It runs in the browser, so the secret that is typed in reaches no server."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from tenants.admin.pages import Page
from webhooks.admin.display import started_at
from webhooks.deliveries.requests_made import last_request


class Calculator(Page):
    name = "calculator"
    title = _("Signature calculator")
    intro = _(
        "Shows which signatures a request must carry, to compare with what a receiver computes. "
        "It runs in your browser: what you enter is sent nowhere."
    )
    per_object = False
    template_name = "webhooks/calculator.html"


class DeliveryCalculator(Calculator):
    """Filled in with a delivery's last attempt."""

    per_object = True
    has_button = False

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        made = last_request(self.object)
        timestamp = str(int(started_at(made.attempts[-1]).timestamp())) if made.attempts else ""
        return super().get_context_data(made=made, event_id=made.event.public_id, timestamp=timestamp)
