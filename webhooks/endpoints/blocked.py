"""The mail for an ordered endpoint whose new events wait behind a missed one.

No attempt is made there, so none fails, and `health` would never notice that nothing arrives.
"""

from django.db import transaction

from apikeys.mail import mail_about
from tenants import allowances
from tenants.context import all_cities, city_context
from tenants.db import clock
from webhooks.deliveries.ordering import blocking_delivery
from webhooks.endpoints.health import WARN_AFTER
from webhooks.endpoints.who_receives_what import access_of
from webhooks.models import MISSED, Delivery, Endpoint, EndpointState


def tell_of_blocked_endpoints() -> None:
    with all_cities():
        blockers = EndpointState.objects.filter(blocker_id__isnull=False).values("blocker_id")
        ids = Delivery.objects.filter(MISSED, id__in=blockers).values_list("endpoint", flat=True)
        enabled = [one for one, access in access_of(ids).items() if not access.reason]
        endpoints = list(Endpoint.objects.filter(id__in=enabled))
    for endpoint in endpoints:
        with city_context(endpoint.municipality_id):
            _tell(endpoint)


def _tell(endpoint: Endpoint) -> None:
    """Once a day, for as long as it lasts."""
    blocker = blocking_delivery(endpoint)  # the send loop's note of it may be out of date
    overdue = endpoint.deliveries.filter(next_attempt_at__lt=clock.now() - WARN_AFTER, out_of_turn=False)
    if blocker and blocker.is_missed and overdue.exists():
        with transaction.atomic():
            if allowances.take(f"blocked {endpoint.pk}", per_day=1):
                context = {"endpoint": endpoint, "delivery": blocker}
                mail_about(endpoint.application, "webhooks/mail/endpoint_waiting.txt", context)
