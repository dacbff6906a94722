"""A failed attempt in plain words: what happened, who must act, and what they should do."""

from typing import NamedTuple

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from webhooks.destinations.interface import Failure
from webhooks.destinations.kind import Kind
from webhooks.models import Attempt, Delivery

RECEIVER = _("Whoever runs the receiver, usually the vendor")
OPERATOR = _("The operator of this service")
CITY = _("The city's administrators")
CITY_AND_RECEIVER = _("The city's administrators, with whoever runs the receiver")
_CHAT = _("Whoever looks after the chat and its channel")


class Explanation(NamedTuple):
    what: StrOrPromise
    advice: StrOrPromise
    who: StrOrPromise = RECEIVER


_CHECK_SERVER = _("Check that the receiver is running, that the URL is right, and that no firewall is in the way.")
_CHECK_LOG = _("Look for the cause in the receiver's log, at the time of the attempt.")

_FAILURES: dict[str | None, Explanation] = {
    Failure.ADDRESS_NOT_ALLOWED: Explanation(
        _("The URL leads into a private network. For safety, nothing is sent there."),
        _("Use a publicly reachable URL, or ask the operator of this service to allow that network."),
    ),
    Failure.UNKNOWN_HOST: Explanation(
        _("No server of that name could be found."),
        _("Check the URL for a typing error, and the DNS entry of its host name."),
    ),
    Failure.CONNECTION_REFUSED: Explanation(_("The server is there, but accepts no connection."), _CHECK_SERVER),
    Failure.UNREACHABLE: Explanation(_("No connection to the server came about."), _CHECK_SERVER),
    Failure.CERTIFICATE_EXPIRED: Explanation(
        _("The server's security certificate has run out, so no data was sent."), _("Renew the TLS certificate.")
    ),
    Failure.CERTIFICATE_WRONG_HOST: Explanation(
        _("The server's security certificate was made for another name, so no data was sent."),
        _("Correct the URL, or install a certificate for its host name."),
    ),
    Failure.CERTIFICATE_UNTRUSTED: Explanation(
        _("The server's security certificate comes from no known authority, so no data was sent."),
        _(
            "Install a public certificate with its whole chain. If it comes from an authority of its own, the city "
            "adds that root certificate to the endpoint, under “More options”."
        ),
    ),
    Failure.CLIENT_CERTIFICATE_REQUIRED: Explanation(
        _("The receiver lets in only senders with a client certificate, and this endpoint has none."),
        _("Get one from whoever runs the receiver, and add it to the endpoint under “More options”."),
        CITY_AND_RECEIVER,
    ),
    Failure.CLIENT_CERTIFICATE_REJECTED: Explanation(
        _("The receiver did not accept this endpoint's client certificate."),
        _("Let the receiver trust whoever issued it, or replace it with the right one under “More options”."),
        CITY_AND_RECEIVER,
    ),
    Failure.CLIENT_CERTIFICATE_EXPIRED: Explanation(
        _("This endpoint's client certificate has run out."),
        _("Get a new one from whoever issued it, and add it to the endpoint under “More options”."),
        CITY,
    ),
    Failure.TOKEN_REFUSED: Explanation(
        _("The token server did not accept the client ID, the client secret or the scope."),
        _("Compare the three with what the receiver's side has issued, and correct them under “More options”."),
        CITY_AND_RECEIVER,
    ),
    Failure.TOKEN_UNAVAILABLE: Explanation(
        _("The token server could not be reached, was not trusted, or answered without an access token."),
        _("Check that it is running, and that the token URL under “More options” is right."),
        _("Whoever runs the token server, usually the vendor"),
    ),
    Failure.PROXY_DOWN: Explanation(
        _("This service sends through a proxy, which does not answer. The receiver is not at fault."),
        _("Check that the proxy in STADTTOR_EGRESS_PROXY is running. Sending then goes on by itself."),
        OPERATOR,
    ),
    Failure.PROXY_LOGIN_REFUSED: Explanation(
        _("This service sends through a proxy, which refused its login. The receiver is not at fault."),
        _("Correct the name and password in STADTTOR_EGRESS_PROXY. Sending then goes on by itself."),
        OPERATOR,
    ),
    Failure.PROXY_DENIED: Explanation(
        _("This service sends through a proxy, whose rules do not allow the receiver's address or port."),
        _("Allow them in the proxy's rules."),
        OPERATOR,
    ),
    Failure.MAIL_SERVER_DOWN: Explanation(
        _("This service's own mail server did not take the mail. The recipient is not at fault."),
        _("Check the mail server and the setting EMAIL_URL."),
        OPERATOR,
    ),
    Failure.MAIL_SERVER_BROKE_OFF: Explanation(
        _("This service's own mail server broke off. It may have taken the mail all the same."),
        _("Check the mail server and the setting EMAIL_URL."),
        OPERATOR,
    ),
    Failure.MAIL_REFUSED: Explanation(
        _("The mail server refused this mail or its address."),
        _("Check that the mailbox still exists and has room. If it does, ask the operator."),
        CITY,
    ),
    Failure.BODY_TOO_LARGE: Explanation(
        _("Filled in with this event, the template gives more than 1 MB, so nothing was sent."),
        _("Change the template under “More options”, so that it names large fields less often."),
        CITY_AND_RECEIVER,
    ),
    Failure.TLS_FAILED: Explanation(
        _("The two servers could not agree on an encrypted connection."),
        _("Check that the port in the URL speaks HTTPS, with TLS 1.2 or newer."),
    ),
    Failure.CONNECTION_CLOSED: Explanation(_("The receiver hung up before it answered."), _CHECK_LOG),
    Failure.INVALID_RESPONSE: Explanation(
        _("Something answered, but it was not a web server."), _("Check the host name and the port in the URL.")
    ),
    Failure.TIMEOUT: Explanation(
        _("The receiver did not answer in time."),
        _("Check that it can be reached. It should answer first, and process the event afterwards."),
    ),
    Failure.INTERNAL_ERROR: Explanation(
        _("The fault lies in this service, not with the receiver."),
        _("Look for the delivery's id in the worker's log."),
        OPERATOR,
    ),
}

_NOT_LET_IN = Explanation(
    _("The receiver was reached, but did not let the request in."),
    _("Check that the receiver has the current secret, and any header or login that it asks for."),
)
_NOT_FOUND = Explanation(
    _("The server was reached, but takes no webhooks at this URL."),
    _("Check the path in the URL, and that the receiver accepts POST requests there."),
)
_DOWN = Explanation(
    _("The receiver is down or overloaded, perhaps for maintenance."),
    _("This often passes by itself. If it lasts, check the receiver and any proxy in front of it."),
)
_STATUSES = {
    **dict.fromkeys([401, 403], _NOT_LET_IN),
    **dict.fromkeys([404, 405, 410], _NOT_FOUND),
    **dict.fromkeys([408, 502, 503, 504], _DOWN),
    413: Explanation(
        _("The event is larger than the receiver allows."),
        _("Let the receiver accept requests of up to 300 kB, or 1 MB with batches or a template."),
    ),
    429: Explanation(
        _("The receiver asks for fewer requests. Sending has slowed down."),
        _("This often passes by itself. If it lasts, raise the receiver's request limit."),
    ),
}
_CLASSES = {
    3: Explanation(
        _("The receiver points to another address. For safety, that is not followed."),
        _("Enter the final address as the endpoint's URL. Often only a slash at its end differs."),
    ),
    4: Explanation(
        _("The receiver was reached, but rejected the request."),
        _("Check that the receiver has the current secret and expects this profile. Its log should name the cause."),
    ),
}
_BROKE = Explanation(_("The receiver was reached, but its software ran into an error."), _CHECK_LOG)


def explain(attempt: Attempt, kind: Kind | None = None) -> Explanation | None:
    """None for a success."""
    if (status := attempt["response_status"]) is None:
        explanation = _FAILURES[attempt["error"]] if attempt["error"] else None
    else:
        explanation = None if 200 <= status < 300 else _STATUSES.get(status) or _CLASSES.get(status // 100, _BROKE)
    if explanation and kind and kind.when_refused and explanation.who is RECEIVER:
        if status and 400 <= status < 500 and status not in (408, 429):
            return Explanation(_("The chat was reached, but did not take the message."), kind.when_refused, _CHAT)
        return explanation._replace(who=_CHAT)
    return explanation


def explain_blocker(blocker: Delivery) -> Explanation:
    """For the delivery that an ordered endpoint's later ones wait for."""
    failure = explain(blocker.attempts[-1]) if blocker.attempts else None
    if failure and blocker.status == Delivery.Status.PENDING:
        advice = _("Mend the cause: %(cause)s The event is tried again by itself, and the others then follow.")
        return failure._replace(advice=advice % {"cause": failure.what})
    advice = _("It is not sent again by itself. Once the endpoint is enabled and works, send the missed events.")
    return Explanation(blocker.get_status_display(), advice, CITY)


def outcome(attempt: Attempt) -> str:
    """In a few words, for a list."""
    if error := attempt["error"]:
        return str(Failure(error).label)
    if attempt["response_status"] is None:
        return str(_("Handed over"))
    message = _("Error %(status)s") if explain(attempt) else _("Accepted (%(status)s)")
    return message % {"status": attempt["response_status"]}
