"""Handing one SMS to the operator's gateway, and learning what became of it."""

import enum
import logging
import sys
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec
import requests
from django.conf import settings
from urllib3.exceptions import MaxRetryError

READ_SECONDS = 20
"""Apprise's own four seconds are less than a busy gateway takes to confirm an SMS that it has sent."""

_SEVEN_ACCEPTED = "100"


class Outcome(enum.Enum):
    TAKEN = enum.auto()
    REFUSED = enum.auto()
    UNKNOWN = enum.auto()
    """The request went out and no answer came, so a repeat may reach the passenger twice."""


class Answer(NamedTuple):
    outcome: Outcome
    cause: str = ""
    """For the log, and so without the number."""


def send(number: str, text: str) -> Answer:
    import apprise  # takes a noticeable time, and only workers need it

    answer = Answer(Outcome.REFUSED, "it does not accept the number")
    gateway: Any
    for gateway in apprise.Apprise(settings.STADTTOR_SMS_URL.replace("{to}", quote(number))):
        gateway.socket_read_timeout = READ_SECONDS
        try:
            answer = (_send_with_seven if gateway.secure_protocol == "seven" else _send_with_apprise)(gateway, text)
        except requests.RequestException as error:
            # requests wraps a MaxRetryError around whatever kept it from connecting.
            unsent = bool(error.args) and isinstance(error.args[0], MaxRetryError)
            answer = Answer(Outcome.REFUSED if unsent else Outcome.UNKNOWN, type(error).__name__)
        if answer.outcome != Outcome.REFUSED:
            break
    return answer


class _NetworkErrors(logging.Handler):
    """Apprise only says yes or no. But it logs while it handles a network error, which shows here what that was."""

    error: requests.RequestException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(error := sys.exception(), requests.RequestException):
            self.error = error


def _send_with_apprise(gateway: Any, text: str) -> Answer:
    gateway.logger = logging.Logger("gateway", logging.WARNING)
    gateway.logger.addHandler(errors := _NetworkErrors())
    if gateway.notify(body=text):
        return Answer(Outcome.TAKEN)
    if errors.error:
        raise errors.error
    return Answer(Outcome.REFUSED, "it answered with an error")


class _SevenMessage(msgspec.Struct):
    success: bool = True


class _SevenAnswer(msgspec.Struct):
    success: int | str
    messages: list[_SevenMessage] = []


def _send_with_seven(gateway: Any, text: str) -> Answer:
    """seven.io refuses inside a 200, with a code in the body, which Apprise does not read."""
    options = {"from": gateway.source, "flash": gateway.flash, "label": gateway.label}
    response = requests.post(
        gateway.notify_url,
        json={"to": ",".join(f"+{number}" for number in gateway.targets), "text": text}
        | {name: value for name, value in options.items() if value},
        headers={"Accept": "application/json", "X-Api-Key": gateway.apikey},
        timeout=gateway.request_timeout,
        verify=gateway.verify_certificate,
        allow_redirects=False,
    )
    if response.status_code != requests.codes.ok:
        timed_out = response.status_code == requests.codes.gateway_timeout
        return Answer(Outcome.UNKNOWN if timed_out else Outcome.REFUSED, f"HTTP {response.status_code}")
    try:
        body = msgspec.json.decode(response.content, type=_SevenAnswer | int | str)
    except msgspec.DecodeError:
        return Answer(Outcome.UNKNOWN, "an unreadable answer")
    answer = body if isinstance(body, _SevenAnswer) else _SevenAnswer(body)
    if str(answer.success) == _SEVEN_ACCEPTED and all(message.success for message in answer.messages):
        return Answer(Outcome.TAKEN)
    return Answer(Outcome.REFUSED, f"seven.io's code {str(answer.success)[:3]}")
