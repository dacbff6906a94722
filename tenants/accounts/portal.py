"""Portal sessions: the operator's own application sends someone whom it has signed in into their city."""

import re
import secrets
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.db import transaction
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants import changes
from tenants.accounts import record, visits
from tenants.audit import Action, Actor
from tenants.context import all_cities, city_context
from tenants.db.batches import delete_in_batches
from tenants.encryption.digests import plain_digest
from tenants.errors import Conflict
from tenants.mail import absolute_url
from tenants.models import PortalSession, current_city

CREATED = Action("portal_session.created", _("Portal link made"))

VALID_FOR = timedelta(minutes=5)
LONGEST_RETURN_URL = 2000


class Link(NamedTuple):
    session: PortalSession
    url: str
    """Only a hash of its token is stored."""


@transaction.atomic
def make_link(
    email: str, role: str, return_url: str = "", *, application: Any = None, key_id: str | None = None, actor: Actor
) -> Link:
    """For the present city. Does the same whether or not the address has an account.

    `key_id` names the operator key that asks. The link and the session end with it.
    """
    if not (city := current_city()).is_active:
        raise Conflict(f"{city.slug} is not active, so nobody can sign in to it.")
    if return_url and not _is_web_address(return_url):
        text = f"Give a full http or https URL of up to {LONGEST_RETURN_URL} characters, without spaces."
        raise ValidationError({"return_url": text})
    token = secrets.token_urlsafe(32)
    session = PortalSession(
        token_digest=plain_digest(token),
        email=email.lower(),
        role=role,
        application=application,
        return_url=return_url,
        operator_key_id=key_id,
        expires_at=timezone.now() + VALID_FOR,
    )
    changes.create(session, CREATED, actor, session.role_fields)
    return Link(session, absolute_url(reverse("account:portal", args=[token])))


def find(token: str) -> PortalSession | None:
    """Also one that is spent, so that its page can still show the way back."""
    with all_cities():
        sessions = PortalSession.in_force().select_related("municipality", "application")
        return sessions.filter(token_digest=plain_digest(token)).first()


def is_usable(session: PortalSession) -> bool:
    return session.used_at is None and session.expires_at > timezone.now() and session.municipality.is_active


@transaction.atomic
def use(session: PortalSession, address: str) -> bool:
    """True for only one caller, who then starts the visit."""
    with city_context(session.municipality_id):
        unused = PortalSession.objects.filter(pk=session.pk, used_at=None)
        if is_usable(session) and unused.update(used_at=timezone.now()):
            record.in_city(session.email, record.Event.SUCCEEDED, record.Method.PORTAL, address)
            return True
        record.in_city(session.email, record.Event.FAILED, record.Method.PORTAL, address, record.Reason.LINK_SPENT)
    return False


def forget_expired() -> None:
    with all_cities():
        delete_in_batches(PortalSession.objects.filter(expires_at__lt=timezone.now() - visits.LONGEST))


def _is_web_address(url: str) -> bool:
    """Django's validator would refuse an intranet's host that has no dot."""
    with suppress(ValueError):
        is_plain = len(url) <= LONGEST_RETURN_URL and url.isprintable() and not re.search(r"[ \\]", url)
        return is_plain and urlsplit(url).scheme in ("http", "https") and bool(urlsplit(url).hostname)
    return False
