"""Microsoft Teams: an Adaptive Card, posted to a workflow that starts with a Teams webhook request."""

from collections.abc import Sequence
from typing import Any

import msgspec
from django.utils.translation import gettext_lazy as _

from webhooks.destinations.interface import Message
from webhooks.destinations.kind import Readers
from webhooks.destinations.people.chat import ChatDestination, chat_kind, chat_limits
from webhooks.destinations.people.wording import Notice, notice_of

_MAX_BYTES = 26_000  # Teams takes 28 kB, and the card's frame needs some of that

# Braces start the date functions, which also work in a text run. Angle brackets start a mention.
_HARMLESS = str.maketrans("{}<>", "()\u2039\u203a")


class TeamsDestination(ChatDestination):
    # A workflow may post 25 cards in five minutes. Beyond that it still accepts requests, and then fails unseen.
    limits = chat_limits(batch_size=10, max_per_minute=4)

    @staticmethod
    def notice(message: Message, readers: Readers, among: int) -> Notice:
        def fits(notice: Notice) -> bool:
            return len(msgspec.json.encode(_container(notice.translate(_HARMLESS)))) <= _MAX_BYTES // among

        return notice_of(message, readers, fits).translate(_HARMLESS)

    def body(self, notices: Sequence[Notice]) -> dict[str, Any]:
        card = {
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "type": "AdaptiveCard",
            "version": "1.2",
            "lang": self._config.language,
            "msteams": {"width": "Full"},
            "body": [_container(notice) for notice in notices],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": None, "content": card}
        return {"type": "message", "attachments": [attachment]}


def _container(notice: Notice) -> dict[str, Any]:
    lines = [
        _line(notice.title, weight="Bolder"),
        *map(_line, notice.lines),
        _line(notice.footer, size="Small", isSubtle=True),
    ]
    return {"type": "Container", "separator": True, "items": lines}


def _line(text: str, **style: object) -> dict[str, Any]:
    """A text run, because a `TextBlock` and a `FactSet` would read the text as Markdown."""
    run = {"type": "TextRun", "text": text, **style}
    return {"type": "RichTextBlock", "spacing": "None", "inlines": [run]}


TEAMS = chat_kind(
    "teams",
    _("Microsoft Teams"),
    TeamsDestination,
    address_help=_(
        "In Teams, open the channel's menu, choose Workflows and then the template that posts webhook requests to a "
        "channel. Copy the URL that it shows at the end."
    ),
    when_refused=_(
        "In Teams, check that the workflow is switched on, that anyone may trigger it, and that its owner still has "
        "an account. Then copy its URL again."
    ),
)
