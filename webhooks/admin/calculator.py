"""The signature calculator. It runs in the browser, so the secret that is typed in reaches no server."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from tenants.admin.pages import Page
from webhooks.admin.display import started_at
from webhooks.destinations.http.profiles import PROFILES
from webhooks.models import Delivery


def body_of(delivery: Delivery) -> str:
    """As it is sent, but for the personal fields."""
    return PROFILES[delivery.endpoint.profile].body(delivery.event.message(with_personal=False)).decode()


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
        delivery = self.object
        timestamp = str(int(started_at(delivery.attempts[-1]).timestamp())) if delivery.attempts else ""
        return super().get_context_data(body=body_of(delivery), event_id=delivery.event.public_id, timestamp=timestamp)
