from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ApiKeysConfig(AppConfig):
    name = "apikeys"
    verbose_name = _("Access")

    def ready(self) -> None:
        from apikeys import keys, reminders
        from apikeys.api import idempotency
        from apikeys.models import ApiKey
        from tenants import audit, jobs, journal

        audit.file_under(ApiKey, "application")
        audit.value_labels["reason"] = _("reason")

        journal.keep(keys.REVOKED, ApiKey.objects.filter(revoked_at=None), keys.revoke_key)

        jobs.repeat(idempotency.forget_old_requests, minutes=60)
        jobs.repeat(reminders.send_reminders, minutes=60)
