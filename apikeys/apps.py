from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ApiKeysConfig(AppConfig):
    name = "apikeys"
    verbose_name = _("Access")

    def ready(self) -> None:
        from apikeys import reminders
        from apikeys.api import idempotency
        from tenants import audit, jobs

        audit.file_under(self.get_model("ApiKey"), "application")
        audit.value_labels["reason"] = _("reason")

        jobs.repeat(idempotency.forget_old_requests, minutes=60)
        jobs.repeat(reminders.send_reminders, minutes=60)
