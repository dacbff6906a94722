"""The receiver check: does an endpoint accept a real webhook, and refuse a forged and a replayed one?"""

from dataclasses import dataclass

from django.db import models, transaction
from django.utils.translation import gettext_lazy as _

from tenants import changes
from tenants.audit import Action, Actor
from webhooks.deliveries.resending import queue_test
from webhooks.destinations.http.profiles import PROFILES
from webhooks.destinations.kinds import require_signed
from webhooks.models import Attempt, Delivery, Endpoint

CHECKED = Action("endpoint.checked", _("Receiver check started"))


class Verdict(models.TextChoices):
    RUNNING = "running", _("Running")
    PASSED = "passed", _("Passed")
    FAILED = "failed", _("Not passed")
    NOT_SENT = "not_sent", _("Not sent")  # access was withdrawn after the check had started


@dataclass(frozen=True)
class Finding:
    delivery: Delivery

    @property
    def should_accept(self) -> bool:
        return self.delivery.probe == Delivery.Probe.VALID

    @property
    def attempt(self) -> Attempt | None:
        return self.delivery.attempts[-1] if self.delivery.attempts else None

    @property
    def accepted(self) -> bool | None:
        """None without an answer: a receiver that cannot be reached has refused nothing."""
        answered = self.attempt and self.attempt["response_status"]
        return self.delivery.status == Delivery.Status.SUCCEEDED if answered else None

    @property
    def verdict(self) -> Verdict:
        if self.delivery.status == Delivery.Status.PENDING:
            return Verdict.RUNNING
        if not self.attempt:
            return Verdict.NOT_SENT
        return Verdict.PASSED if self.accepted == self.should_accept else Verdict.FAILED


@dataclass(frozen=True)
class Report:
    endpoint: Endpoint
    findings: list[Finding]

    @property
    def verdict(self) -> Verdict:
        verdicts = {finding.verdict for finding in self.findings}
        return min(verdicts, key=[Verdict.RUNNING, Verdict.FAILED, Verdict.NOT_SENT, Verdict.PASSED].index)


@transaction.atomic
def start_check(endpoint: Endpoint, *, actor: Actor) -> Endpoint:
    """Each probe is its own event, is tried once, and does not count towards the endpoint's health."""
    require_signed(endpoint)
    changes.lock(endpoint)  # so that the report cannot outlive a change of the URL that comes in between
    probes = [p for p in Delivery.Probe if p != Delivery.Probe.STALE or PROFILES[endpoint.profile].signs_time]
    endpoint.check_ids = [str(queue_test(endpoint, probe).id) for probe in probes]
    endpoint.save(update_fields=["check_ids"])
    CHECKED.record(actor, endpoint)
    return endpoint


def latest_report(endpoint: Endpoint) -> Report | None:
    deliveries = Delivery.objects.filter(id__in=endpoint.check_ids).order_by("id")
    findings = [Finding(delivery) for delivery in deliveries]
    return Report(endpoint, findings) if findings else None
