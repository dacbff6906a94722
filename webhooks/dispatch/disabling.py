"""Disabling an endpoint because of one attempt: its receiver is gone, or its line cannot go on."""

import logging
from collections.abc import Mapping

from django.core.exceptions import ValidationError
from django.db import transaction

from apikeys.mail import mail_about
from tenants import changes
from tenants.audit import SYSTEM
from tenants.context import city_context
from webhooks.dispatch.attempts import Outcome
from webhooks.dispatch.queues import EndpointQueue, Report
from webhooks.endpoints.editing import disable_endpoint
from webhooks.models import Delivery, Endpoint

logger = logging.getLogger(__name__)


def disable_endpoints(reports: Mapping[EndpointQueue, Report]) -> None:
    """Call before the outcomes are recorded. After a crash in between, the deliveries are then held."""
    causes = {queue: one for queue, report in reports.items() for one in report.outcomes if one.disables}
    if causes:
        with transaction.atomic():  # one for all, so that the wait which follows a withdrawal of access comes once
            for queue, cause in sorted(causes.items(), key=lambda item: item[0].endpoint_id):
                with city_context(queue.city_id):
                    for endpoint in Endpoint.existing().filter(pk=queue.endpoint_id):
                        _disable(changes.lock(endpoint), cause)


def _disable(endpoint: Endpoint, cause: Outcome) -> None:
    # While the request was open, someone may have skipped the delivery, or have replaced the receiver.
    delivery = endpoint.deliveries.filter(pk=cause.delivery.id, status=Delivery.Status.PENDING).first()
    is_replaced = cause.attempt and cause.attempt["revision"] != endpoint.revision
    if endpoint.disabled_by or not delivery or (is_replaced and cause.disables == Endpoint.DisabledBy.GONE):
        return
    try:
        disable_endpoint(endpoint, actor=SYSTEM, by=cause.disables)
    except ValidationError:  # it must not stop the sending to all others
        logger.exception("Endpoint %s cannot be disabled", endpoint.id.hex)
    else:
        template = f"webhooks/mail/endpoint_{cause.disables}.txt"
        mail_about(endpoint.application, template, {"endpoint": endpoint, "delivery": delivery})
