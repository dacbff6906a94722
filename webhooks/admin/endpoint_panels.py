"""The parts of an endpoint's page besides its fields."""

from typing import Any

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys.admin.display import scope_labels
from apikeys.admin.ownership import may_change
from apikeys.scopes import in_plan
from tenants.admin.access import AdminRequest
from tenants.admin.display import Tone, badge
from tenants.admin.integrators import is_integrator
from tenants.ids import parse_public_id
from webhooks.admin import delivery_display, display, holdups
from webhooks.admin.explanations import explain
from webhooks.admin.forms import examples_for
from webhooks.admin.option_panels import certificate_warning
from webhooks.deliveries.log import likely_failures, newest
from webhooks.deliveries.ordering import blocking_delivery
from webhooks.endpoints import consent
from webhooks.endpoints.receiver_check import Finding, Report, Verdict, latest_report
from webhooks.endpoints.who_receives_what import Withdrawal
from webhooks.models import DELIVERY_PREFIX, Delivery, Endpoint

_ADVICE: dict[object, StrOrPromise] = {
    Endpoint.DisabledBy.REQUEST: _("Enable it when it is to go on."),
    Endpoint.DisabledBy.FAILURES: _("Once a test succeeds, enable it."),
    Endpoint.DisabledBy.BLOCKED: _(
        "Once a test succeeds, enable it and send the missed events. They keep their order."
    ),
    Endpoint.DisabledBy.GONE: _("Ask the vendor whether it has a new URL. If it is no longer needed, delete it."),
    Withdrawal.CITY_INACTIVE: _("Ask the operator."),
    Withdrawal.NOT_ENTITLED: _("Ask the operator."),
    Withdrawal.PRODUCT_NOT_IN_PLAN: _("Ask the operator."),
    Withdrawal.NO_VALID_KEY: _("If it is to go on, issue the application a key."),
    Withdrawal.OUTSIDE_SCOPES: _("Change it, and tick what it may receive."),
    Withdrawal.MISSING_SCOPE: _("If it is to go on, give a key of the application the scope."),
}
_ADVICE_TO_INTEGRATORS: dict[object, StrOrPromise] = {
    **_ADVICE,
    Endpoint.DisabledBy.GONE: _("If it has a new URL, change it and enable it. If it is no longer needed, delete it."),
    **dict.fromkeys([Withdrawal.NOT_ENTITLED, Withdrawal.PRODUCT_NOT_IN_PLAN], _("Ask the city.")),
    **dict.fromkeys(
        [Withdrawal.NO_VALID_KEY, Withdrawal.MISSING_SCOPE], _("Ask the city for a key that may read them.")
    ),
}
_TONES: dict[str, Tone] = {Verdict.RUNNING: "info", Verdict.PASSED: "good", Verdict.FAILED: "bad"}
# The answers with which receivers commonly turn down a signature.
_REFUSED_SIGNATURE = (400, 401, 403)


def _common(request: AdminRequest, endpoint: Endpoint) -> dict[str, Any]:
    return {"endpoint": endpoint, "kind": endpoint.destination_kind, "may_change": may_change(request, endpoint)}


def standing(request: AdminRequest, endpoint: Any) -> dict[str, Any]:
    access = endpoint.access
    return {
        **_common(request, endpoint),
        **holdups.blockage(blocking_delivery(endpoint)),
        "reason": access.reason,
        "link_ends_at": consent.may_confirm(endpoint) and consent.link_ends_at(endpoint),
        "request_mail": consent.may_confirm(endpoint) and consent.waiting_request(endpoint).defer("body").first(),
        "certificate": certificate_warning(endpoint),
        "advice": (_ADVICE_TO_INTEGRATORS if is_integrator(request) else _ADVICE).get(access.reason),
        "holds_events": bool(access.wanted),
        "unreadable": scope_labels(in_plan(access.wanted, access.products) - access.granted),
        "pause": not access.reason and holdups.pause_of(endpoint),
        "missed": endpoint.missed and display.missed_sentence(endpoint),
        "failure": endpoint.state.failing_since and delivery_display.failure_of(request, _latest_failure(endpoint)),
    }


def _latest_failure(endpoint: Endpoint) -> Delivery | None:
    candidates = Delivery.objects.filter(id__in=likely_failures(endpoint.id))
    failed = [d for d in candidates if d.attempts and not d.probe and d.status != Delivery.Status.SUCCEEDED]
    return max(failed, key=lambda delivery: delivery.attempts[-1]["started_at"], default=None)


def trials(request: AdminRequest, endpoint: Any) -> dict[str, Any]:
    """The test that was just sent, and the latest receiver check."""
    test_id = parse_public_id(DELIVERY_PREFIX, request.GET.get("test", ""))
    test = endpoint.deliveries.filter(pk=test_id).first() if test_id else None
    report = latest_report(endpoint)
    is_testing = test and test.status == Delivery.Status.PENDING and not test.attempts
    is_running = is_testing or (report and report.verdict == Verdict.RUNNING)
    return {
        **_common(request, endpoint),
        "examples": examples_for(endpoint),
        "test": test,
        "test_outcome": test and delivery_display.last_outcome(test),
        "test_failure": delivery_display.failure_of(request, test),
        "verdict": report and _verdict(report.verdict),
        "checked_at": report and report.findings[0].delivery.created_at,
        "findings": [_row(finding, report) for finding in report.findings] if report else [],
        "is_running": is_running,
        "holdup": is_running and (holdups.no_worker() or holdups.pace_of(endpoint)),
    }


def _verdict(verdict: Verdict) -> str:
    return badge(verdict.label, _TONES.get(verdict, "neutral"))


def _row(finding: Finding, report: Report) -> tuple[Finding, str, str, StrOrPromise]:
    return (
        finding,
        _verdict(finding.verdict),
        delivery_display.last_outcome(finding.delivery),
        _meaning(finding, report),
    )


def _meaning(finding: Finding, report: Report) -> StrOrPromise:
    """What the answer says about the receiver, where its verdict alone does not."""
    if finding.verdict == Verdict.NOT_SENT:
        return _("The endpoint was suspended before this was sent.")
    if not finding.attempt:
        return ""
    if finding.verdict == Verdict.PASSED:
        refuses_all = any(one.should_accept and one.verdict == Verdict.FAILED for one in report.findings)
        return _("It did not accept the real webhook either, so this proves nothing yet.") if refuses_all else ""
    if explanation := explain(finding.attempt):
        if finding.attempt["response_status"] in _REFUSED_SIGNATURE:
            return _("The receiver refuses real webhooks. Does it have the current secret?")
        return f"{explanation.what} {explanation.advice}"
    if finding.delivery.probe == Delivery.Probe.STALE:
        return _("The receiver does not check the time. A recorded request could be replayed.")
    return _("The receiver does not check the signature. Anyone could forge events.")


def latest_deliveries(request: AdminRequest, endpoint: Endpoint) -> dict[str, Any]:
    return {
        "endpoint": endpoint,
        "rows": delivery_display.summaries(entry.id for entry in newest(5, endpoint=endpoint.id)),
    }


def credentials(request: AdminRequest, endpoint: Endpoint) -> dict[str, Any]:
    return {**_common(request, endpoint), "header_names": list(endpoint.headers)}


def sender_addresses(request: AdminRequest, endpoint: Endpoint) -> dict[str, Any]:
    return {"addresses": display.sender_addresses(endpoint)}
