from django.apps import AppConfig
from django.core import checks
from django.utils.translation import gettext_lazy as _


class TenantsConfig(AppConfig):
    name = "tenants"
    verbose_name = _("City")

    def ready(self) -> None:
        from tenants import jobs, mail, stalls, submissions, totals
        from tenants.accounts import invitations, sign_in
        from tenants.db import search
        from tenants.isolation.policies import check_references

        search.install()
        checks.register(check_references, checks.Tags.models)
        jobs.repeat(mail.send_queued_mail, minutes=1)
        jobs.watch_jobs()
        jobs.watch_messages("mail", mail.unsent)
        jobs.repeat(stalls.log_stalls, minutes=1)
        jobs.repeat(totals.merge_old_rows, minutes=60)
        jobs.repeat(totals.note_present, minutes=60)
        for job in (submissions.forget_old, sign_in.forget_expired, invitations.forget_expired):
            jobs.repeat(job, minutes=60)
