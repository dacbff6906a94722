"""Creating and changing applications."""

from typing import Any

from django.db import transaction
from django.utils.translation import gettext_lazy as _

from apikeys.models import Application
from tenants import changes
from tenants.audit import Action, Actor
from tenants.models import current_city

CREATED = Action("application.created", _("Application created"))
CHANGED = Action("application.changed", _("Application changed"))


@transaction.atomic
def create_application(name: str, *, actor: Actor, **values: Any) -> Application:
    changes.lock(current_city())  # two of one name get a field error, not a constraint violation
    audited = ["name", "agreement_reference", "agreement_ends_at", "is_operator"]
    return changes.create(Application(name=name, **values), CREATED, actor, audited)


@transaction.atomic
def update_application(application: Application, *, actor: Actor, **values: Any) -> Application:
    changes.lock(current_city())
    return changes.update(application, values, CHANGED, actor, concealed=["contact_email"])
