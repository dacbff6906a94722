from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ApiKeysConfig(AppConfig):
    name = "apikeys"
    verbose_name = _("Access")

    def ready(self) -> None:
        from apikeys import approvals, keys, reminders, scopes
        from apikeys.api import idempotency
        from apikeys.auth import admission
        from apikeys.models import ApiKey
        from apikeys.operator import keys as operator_keys
        from apikeys.operator.models import OperatorKey
        from tenants import audit, jobs, journal

        scopes.register(keys.WRITE_KEYS)

        audit.file_under(ApiKey, "application")
        audit.value_labels["reason"] = _("reason")

        journal.keep(keys.REVOKED, ApiKey.objects.filter(revoked_at=None), keys.revoke_key)
        unrevoked = OperatorKey.objects.filter(revoked_at=None)
        journal.keep(operator_keys.REVOKED, unrevoked, operator_keys.revoke_operator_key)

        jobs.repeat(idempotency.forget_old_requests, minutes=60)
        jobs.repeat(admission.forget_old_refusals, minutes=60)
        jobs.repeat(reminders.send_reminders, minutes=60)
        jobs.repeat(approvals.mark_cleared_keys, minutes=60)
