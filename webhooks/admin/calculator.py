"""The signature calculator. It runs in the browser, so the secret that is typed in reaches no server."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from tenants.admin.access import AdminRequest
from tenants.admin.pages import Page
from webhooks.admin.delivery_display import started_at
from webhooks.admin.sent import sent_for
from webhooks.models import Delivery


class Calculator(Page):
    name = "calculator"
    for_integrators = True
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

    @classmethod
    def is_available(cls, request: AdminRequest, delivery: Delivery) -> bool:
        return delivery.endpoint.destination_kind.is_signed

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        made, body = sent_for(self.request, self.object)[0]
        timestamp = str(int(started_at(made.attempts[-1]).timestamp())) if made.attempts else ""
        is_whole = body is not None and made.batch_size <= 1
        webhook_id = made.headers["webhook-id"]
        return super().get_context_data(
            made=made, body=body if is_whole else "", is_whole=is_whole, event_id=webhook_id, timestamp=timestamp
        )
