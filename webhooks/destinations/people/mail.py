"""Mail, through the installation's own mail server. A burst of events is one mail."""

import logging
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from smtplib import SMTPRecipientsRefused, SMTPResponseException

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage, get_connection
from django.core.mail.backends.base import BaseEmailBackend
from django.core.validators import EmailValidator
from django.utils import translation
from django.utils.translation import gettext, ngettext
from django.utils.translation import gettext_lazy as _

from tenants import letterhead, smtp
from webhooks.destinations.config import EndpointConfig
from webhooks.destinations.http.deadlines import Deadline
from webhooks.destinations.http.profiles import PROFILES
from webhooks.destinations.http.results import excerpt_of
from webhooks.destinations.interface import Failure, Limits, Message, Result
from webhooks.destinations.kind import Kind, Readers
from webhooks.destinations.people import wording
from webhooks.destinations.people.links import link_to

logger = logging.getLogger(__name__)

MAX_ADDRESS_LENGTH = 254
MAX_CHARACTERS = 500_000
_SECONDS = 20
# Narrower than the standard, which also allows quotes, routes and encoded words that servers read differently.
_ADDRESS = re.compile(r"[A-Za-z0-9._+'&-]+@[\w.-]+")


class MailDestination:
    limits = Limits(
        PROFILES["timestamped"].waits, max_requests=1, batch_size=500, max_per_minute=1, gather=timedelta(seconds=30)
    )

    def __init__(self, config: EndpointConfig) -> None:
        self._config = config

    def send(self, messages: Sequence[Message], probe: str = "") -> Result:
        if not settings.STADTTOR_SENDS_MAIL:
            return Result(accepted=False, failure=Failure.MAIL_SERVER_DOWN)
        mail, is_open = self._compose(messages), False
        try:
            with _open_connection() as connection:
                is_open = True
                connection.send_messages([mail])
        except OSError as error:
            if refusal := smtp.refusal_in(error):
                return Result(False, excerpt=excerpt_of(f"{refusal[0]} {refusal[1]}"), failure=Failure.MAIL_REFUSED)
            logger.warning("The mail server takes no mail: %s", type(error).__name__)
            # An outage is retried without end, which a mail that may have gone out must not be.
            may_have_gone = is_open and not isinstance(error, SMTPResponseException | SMTPRecipientsRefused)
            return Result(False, failure=Failure.MAIL_SERVER_BROKE_OFF if may_have_gone else Failure.MAIL_SERVER_DOWN)
        return Result(accepted=True)

    def _compose(self, messages: Sequence[Message]) -> EmailMessage:
        """No header holds anything of an event's data."""
        readers = Readers.of(self._config)
        notices = [_notice(message, readers, len(messages)) for message in messages]
        unsubscribe, city = link_to("unsubscribe", self._config), " ".join(readers.city.split())
        with translation.override(readers.language):
            count = ngettext("%(count)d event", "%(count)d events", len(notices)) % {"count": len(notices)}
            why = gettext("You get this mail because you agreed to get events from %(city)s. To unsubscribe:")
        return letterhead.compose(
            subject=f"{city}: {notices[0].title if len(notices) == 1 else count}",
            body="\n\n".join([*map(str, notices), f"-- \n{why % {'city': city}}\n{unsubscribe}\n"]),
            language=readers.language,
            to=[self._config.url],
            headers={
                "Content-Language": readers.language,
                "List-Unsubscribe": f"<{unsubscribe}>",
                "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
                "Auto-Submitted": "auto-generated",
                "X-Auto-Response-Suppress": "All",  # Exchange's word for: no out-of-office replies
            },
        )


@contextmanager
def _open_connection() -> Iterator[BaseEmailBackend]:
    """It is cut off when the time for the whole attempt is up."""
    with ExitStack() as sockets, Deadline(_SECONDS) as deadline:

        def watch(connected: socket.socket) -> None:
            deadline.socket = sockets.enter_context(connected.dup())  # a copy, since TLS detaches the original

        connection = get_connection(timeout=_SECONDS, on_connect=watch)
        try:
            connection.open()
            yield connection
        finally:
            with suppress(OSError):  # a failed goodbye says nothing about the mail
                connection.close()


def _notice(message: Message, readers: Readers, among: int) -> wording.Notice:
    return wording.notice_of(message, readers, lambda notice: len(str(notice)) <= MAX_CHARACTERS // among)


def check_address(address: str) -> None:
    if not settings.STADTTOR_SENDS_MAIL:
        raise ValidationError(_("This service sends no mail, because its operator has set up no mail server."))
    problem = _("Give one mail address and nothing else, such as poststelle@example.org.")
    if len(address) > MAX_ADDRESS_LENGTH or not _ADDRESS.fullmatch(address):
        raise ValidationError(problem)
    EmailValidator(problem, allowlist=[])(address)


def origin(address: str) -> str:
    """What comes before the @ often names a person."""
    return f"…@{address.rpartition('@')[2].lower()}"


MAIL = Kind(
    name="mail",
    label=_("Mail"),
    destination=MailDestination,
    address_label=_("Mail address"),
    address_help=_("It first gets a mail with a link to confirm. Events are sent from then on."),
    check_address=check_address,
    origin=origin,
    options=frozenset({"language", "filter"}),
    asks_consent=True,
    show=lambda message, readers, among: str(_notice(message, readers, among)),
)
