"""The parts of an endpoint's page besides its fields."""

from typing import Any

from django.utils.translation import gettext_lazy as _

from apikeys.admin.display import scope_labels
from apikeys.admin.ownership import may_change
from tenants.admin.access import AdminRequest
from tenants.admin.display import Tone, badge
from tenants.ids import parse_public_id
from webhooks.admin import display
from webhooks.deliveries.log import likely_failures, newest, oldest_held
from webhooks.endpoints.receiver_check import Finding, Verdict, latest_report
from webhooks.endpoints.who_receives_what import Withdrawal
from webhooks.events import catalog
from webhooks.models import DELIVERY_PREFIX, Delivery, Endpoint

_ADVICE = {
    Endpoint.DisabledBy.REQUEST: _("New events are held until you enable it."),
    Endpoint.DisabledBy.FAILURES: _("New events are held. Once a test succeeds, enable it."),
    Withdrawal.CITY_INACTIVE: _("New events are held. Ask the operator."),
    Withdrawal.NOT_ENTITLED: _("New events are held. Ask the operator."),
    Withdrawal.NO_VALID_KEY: _("New events are held. If it is to go on, issue the application a key."),
    Withdrawal.MISSING_SCOPE: _("New events are held. If it is to go on, give a key of the application the scope."),
}
_TONES: dict[str, Tone] = {Verdict.RUNNING: "info", Verdict.PASSED: "good", Verdict.FAILED: "bad"}


def _common(request: AdminRequest, endpoint: Endpoint) -> dict[str, Any]:
    return {"endpoint": endpoint, "may_change": may_change(request, endpoint)}


def standing(request: AdminRequest, endpoint: Any) -> dict[str, Any]:
    access = endpoint.access
    wanted = catalog.scopes_for(endpoint.events) & access.ceiling
    return {
        **_common(request, endpoint),
        "reason": access.reason,
        "advice": _ADVICE.get(access.reason),
        "receives_nothing": not wanted,
        "unreadable": scope_labels(wanted - access.granted),
        "has_held": oldest_held([endpoint.id])[endpoint.id],
        "failure": endpoint.state.failing_since and display.failure_of(request, _latest_failure(endpoint)),
    }


def _latest_failure(endpoint: Endpoint) -> Delivery | None:
    candidates = Delivery.objects.filter(id__in=likely_failures(endpoint.id))
    failed = [d for d in candidates if d.attempts and not d.probe and d.status != Delivery.Status.SUCCEEDED]
    return max(failed, key=lambda delivery: delivery.attempts[-1]["started_at"], default=None)


def trials(request: AdminRequest, endpoint: Endpoint) -> dict[str, Any]:
    """The test that was just sent, and the latest receiver check."""
    test_id = parse_public_id(DELIVERY_PREFIX, request.GET.get("test", ""))
    test = endpoint.deliveries.filter(pk=test_id).first() if test_id else None
    report = latest_report(endpoint)
    is_testing = test and test.status == Delivery.Status.PENDING and not test.attempts
    return {
        **_common(request, endpoint),
        "test": test,
        "test_outcome": test and display.last_outcome(test),
        "test_failure": display.failure_of(request, test),
        "verdict": report and _verdict(report.verdict),
        "checked_at": report and report.findings[0].delivery.created_at,
        "findings": [(f, _verdict(f.verdict), _reading(f)) for f in (report.findings if report else ())],
        "is_running": is_testing or (report and report.verdict == Verdict.RUNNING),
    }


def _verdict(verdict: Verdict) -> str:
    return badge(verdict.label, _TONES[verdict])


def _reading(finding: Finding) -> str:
    answer = display.last_outcome(finding.delivery)
    if finding.verdict != Verdict.FAILED or finding.accepted is None:
        return answer
    meanings = {
        Delivery.Probe.VALID: _("The receiver refuses real webhooks. Does it have the current secret?"),
        Delivery.Probe.WRONG_SIGNATURE: _("The receiver does not check the signature. Anyone could forge events."),
        Delivery.Probe.STALE: _("The receiver does not check the time. A recorded request could be replayed."),
    }
    return f"{answer}. {meanings[Delivery.Probe(finding.delivery.probe)]}"


def latest_deliveries(request: AdminRequest, endpoint: Endpoint) -> dict[str, Any]:
    return {"endpoint": endpoint, "rows": display.summaries(entry.id for entry in newest(5, endpoint=endpoint.id))}


def credentials(request: AdminRequest, endpoint: Endpoint) -> dict[str, Any]:
    return {**_common(request, endpoint), "header_names": list(endpoint.headers)}
