"""Slack's incoming webhooks, and chats that take the same requests, such as Mattermost."""

from collections.abc import Sequence
from typing import Any

from django.utils.translation import gettext_lazy as _

from webhooks.destinations.interface import Message
from webhooks.destinations.kind import Readers
from webhooks.destinations.people.chat import ChatDestination, chat_kind, chat_limits
from webhooks.destinations.people.wording import Notice, notice_of

_MAX_CHARACTERS = 3900  # Slack splits a text at 4,000, which could cut a code block open

# Look-alikes, because the chats disagree on whether &lt; in a code block is shown or decoded.
_HARMLESS = str.maketrans("<>&`", "\u2039\u203a\uff06\u02bc")


class SlackDestination(ChatDestination):
    limits = chat_limits(batch_size=5, max_per_minute=30)  # Slack allows one message a second

    @staticmethod
    def notice(message: Message, readers: Readers, among: int) -> Notice:
        def fits(notice: Notice) -> bool:
            return len(_text(notice).encode("utf-16-le")) // 2 <= _MAX_CHARACTERS // among

        return notice_of(message, readers, fits).translate(_HARMLESS)

    def body(self, notices: Sequence[Notice]) -> dict[str, Any]:
        return {"text": "\n\n".join(map(_text, notices)), "unfurl_links": False, "unfurl_media": False}


def _text(notice: Notice) -> str:
    """Mattermost ignores blocks and `mrkdwn: false`. A code block is the plain text that all of these chats know."""
    lines = "\n".join([*notice.lines, notice.footer])
    return f"{notice.title}\n```\n{lines}\n```"


SLACK = chat_kind(
    "slack",
    _("Slack or a compatible chat"),
    SlackDestination,
    address_help=_("In Slack or Mattermost, add an incoming webhook for the channel and copy its URL."),
    when_refused=_(
        "In the chat, check that the incoming webhook and its channel still exist and may be posted to. Then copy its "
        "URL again."
    ),
)
