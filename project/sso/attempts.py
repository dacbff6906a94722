"""What a browser's session remembers between leaving for the provider and coming back."""

import secrets
from datetime import timedelta
from typing import Literal, NamedTuple
from uuid import UUID

from django.contrib.sessions.backends.base import SessionBase
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from project.sso import protocol
from tenants.accounts.admission import Identity
from tenants.mail import absolute_url
from tenants.models import IdentityProvider

VALID_FOR = timedelta(minutes=15)
CALLBACKS = "/sso/callback/"

_OPEN, _TRIAL = "sso_attempts", "sso_trial"
_MOST_TABS = 5

Purpose = Literal["sign_in", "invitation", "trial"]


class Attempt(NamedTuple):
    state: str
    nonce: str
    verifier: str
    city: str
    provider: str
    until: float
    purpose: Purpose
    detail: str
    """By purpose: the page to open afterwards, the invitation's id, or the name of whoever tries it."""


def redirect_uri(city_id: UUID) -> str:
    """One per city, so that one city's provider cannot pass a visitor on to another's and collect the code."""
    return absolute_url(reverse("sso:callback", args=[city_id]))


def leave_for(request: HttpRequest, provider: IdentityProvider, purpose: Purpose, detail: str) -> HttpResponse:
    """Answers with a page that moves on by itself. The content security policy lets no form lead to another host."""
    state, nonce, verifier = (secrets.token_urlsafe(32) for _secret in range(3))
    attempt = Attempt(state, nonce, verifier, str(provider.municipality_id), str(provider.pk), _end(), purpose, detail)
    request.session[_OPEN] = [*_open(request.session), attempt][-_MOST_TABS:]
    back = redirect_uri(provider.municipality_id)
    url = protocol.authorization_url(provider, back, state=state, nonce=nonce, verifier=verifier)
    response = render(request, "sso/leaving.html", {"title": _("On to your city's sign-in"), "url": url})
    response["Refresh"] = f"0; url={url}"
    return response


def find(session: SessionBase, state: str) -> Attempt | None:
    return next((attempt for attempt in _open(session) if attempt.state == state), None)


def take(session: SessionBase, state: str) -> Attempt | None:
    """Each works once, and only in the browser that began it."""
    if attempt := find(session, state):
        session[_OPEN] = [other for other in _open(session) if other != attempt]
    return attempt


def keep_trial(session: SessionBase, provider: IdentityProvider, identity: Identity) -> None:
    session[_TRIAL] = [str(provider.pk), _end(), identity]


def trial(session: SessionBase, provider: IdentityProvider) -> Identity | None:
    """Who has just signed in at the provider in this browser, without being signed in here as that person."""
    tried, until, identity = session.get(_TRIAL, ["", 0, None])
    return Identity(*identity) if tried == str(provider.pk) and until > timezone.now().timestamp() else None


def _open(session: SessionBase) -> list[Attempt]:
    attempts = (Attempt(*stored) for stored in session.get(_OPEN, []))
    return [attempt for attempt in attempts if attempt.until > timezone.now().timestamp()]


def _end() -> float:
    return (timezone.now() + VALID_FOR).timestamp()
