"""Creating and changing applications, and ending their access."""

from collections.abc import Callable
from typing import Any

from django.db import transaction
from django.utils.translation import gettext_lazy as _

from apikeys.keys import revoke_key
from apikeys.models import ApiKey, Application
from tenants import changes
from tenants.accounts.sessions import end_portal_sessions_of
from tenants.accounts.team import dismiss_integrators
from tenants.audit import Action, Actor

CREATED = Action("application.created", _("Application created"))
CHANGED = Action("application.changed", _("Application changed"))
ACCESS_ENDED = Action("application.access_ended", _("All access ended"))

AUDITED = ["name", "agreement_reference", "agreement_ends_at", "is_operator"]

on_access_ended: list[Callable[[Application, Actor], None]] = []
"""How higher apps end their part of an application's access, in the same transaction."""


@transaction.atomic
def create_application(name: str, *, actor: Actor, **values: Any) -> Application:
    changes.lock_city()  # two of one name get a field error, not a constraint violation
    return changes.create(Application(name=name, **values), CREATED, actor, AUDITED)


@transaction.atomic
def update_application(application: Application, *, actor: Actor, **values: Any) -> Application:
    changes.lock_city()
    return changes.update(application, values, CHANGED, actor, concealed=["contact_email"])


@transaction.atomic
def end_access(application: Application, *, actor: Actor, reason: str = "", keep_team: bool = False) -> list[ApiKey]:
    """Remove its integrators, revoke every key, and return those that were valid. The application's history stays.

    `keep_team` is for someone who may change no membership. Without a valid key, an integrator gets no event.
    """
    changes.lock_city()
    end_portal_sessions_of(application)
    if not keep_team:
        dismiss_integrators(application, actor=actor)
    stopped = []
    # Asking anew each time also finds a successor that was issued while this waited for a key's lock.
    while key := application.keys.filter(revoked_at=None).first():
        if key.status == ApiKey.Status.ACTIVE:
            stopped.append(key)
        revoke_key(key, actor=actor, reason=reason)
    for end in on_access_ended:
        end(application, actor)
    ACCESS_ENDED.record(actor, application, after={"reason": reason})
    return stopped
