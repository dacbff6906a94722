from django.apps import AppConfig
from django.core import checks
from django.utils.translation import gettext_lazy as _


class TenantsConfig(AppConfig):
    name = "tenants"
    verbose_name = _("City")

    def ready(self) -> None:
        from tenants import jobs, mail, submissions
        from tenants.guards import check_references

        checks.register(check_references, checks.Tags.models)
        jobs.repeat(mail.send_queued_mail, minutes=1)
        jobs.repeat(submissions.forget_old, minutes=60)
