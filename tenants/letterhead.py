"""Puts the operator's title, logo and legal links on a mail."""

import re
from email.mime.image import MIMEImage
from typing import Any

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.template.loader import render_to_string

from tenants import branding


def compose(subject: str, body: str, *, language: str = "", **options: Any) -> EmailMultiAlternatives:
    """Plain text. With a logo it also has an HTML part, which loads nothing from any server.

    Without a `language`, the links are labelled in all of them. `options` are those of Django's `EmailMessage`.
    """
    links = branding.legal_links_in([language] if language else [code for code, _name in settings.LANGUAGES])
    footer = "".join(f"{label}: {url}\n" for label, url in links)
    text = f"{body.rstrip()}\n\n{settings.STADTTOR_TITLE}\n{footer}" if footer else body
    mail = EmailMultiAlternatives(subject, text, **options)
    if logo := branding.read_logo():
        context = {"title": settings.STADTTOR_TITLE, "parts": _with_own_links(body.rstrip()), "links": links}
        mail.attach_alternative(render_to_string("tenants/mail/letterhead.html", context), "text/html")
        image = MIMEImage(*logo)
        image["Content-ID"], image["Content-Disposition"] = "<logo@letterhead>", "inline"
        mail.attach(image)
        mail.mixed_subtype = "related"  # type: ignore[attr-defined] # Django 5 has it, and its stubs do not
    return mail


def _with_own_links(text: str) -> list[tuple[str, bool]]:
    """The text in parts, each with whether it is a link. An address of another host in someone's text stays text."""
    parts = re.split(rf"(?<!\S)({re.escape(branding.base_url())}/\S*)", text)
    return [(part, place % 2 == 1) for place, part in enumerate(parts)]
