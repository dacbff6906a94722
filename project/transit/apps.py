from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class TransitConfig(AppConfig):
    name = "project.transit"
    verbose_name = _("On-demand bus")

    def ready(self) -> None:
        from apikeys import scopes
        from project.transit.bookings import phone_digests, privacy, review, sms
        from project.transit.gtfs import files, uploads
        from project.transit.models import Booking
        from project.transit.scopes import SCOPES
        from project.transit.timetable import versions
        from tenants import audit, jobs, journal, products
        from tenants.encryption.digests import on_new_secret_key

        if not products.is_switched_off(self.name):
            scopes.register(*SCOPES)
            jobs.repeat(uploads.read_uploads, minutes=1)
            jobs.repeat(review.review_all_cities, minutes=1)

        # What is stored is looked after whether the bus runs or not.
        audit.value_labels.update(dates=_("single days"), flag=_("reason"), stops=_("stops"), times=_("times"))
        on_new_secret_key(phone_digests.recompute)
        journal.keep(privacy.ERASED, Booking.objects.filter(phone_digest__gt=""), privacy.erase_again)
        jobs.watch_messages("sms", sms.unsent)
        jobs.repeat(sms.send_queued_sms, minutes=1)
        for job in (privacy.erase_expired, versions.delete_expired_versions, files.delete_unused_files):
            jobs.repeat(job, minutes=60)
