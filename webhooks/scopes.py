from django.utils.translation import gettext_lazy as _

from apikeys.scopes import Scope

READ_WEBHOOKS = "read:webhooks"
WRITE_WEBHOOKS = "write:webhooks"

SCOPES = (
    Scope(
        READ_WEBHOOKS,
        _("See webhooks"),
        _("The application's own endpoints and their delivery log."),
    ),
    Scope(
        WRITE_WEBHOOKS,
        _("Manage webhooks"),
        _("Create, change and delete its own endpoints. They receive only what the key may read."),
        implies=(READ_WEBHOOKS,),
    ),
)
