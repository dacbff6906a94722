from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class WebhooksConfig(AppConfig):
    name = "webhooks"
    verbose_name = _("Webhooks")

    def ready(self) -> None:
        from apikeys import access_history, applications, scopes
        from tenants import audit, jobs, journal, stalls
        from webhooks.deliveries import queue_health, recovery, retention
        from webhooks.dispatch import withdrawals
        from webhooks.endpoints import blocked, consent, editing, health, history, key_dependence
        from webhooks.events import catalog_files, erasure, feed, late_fields
        from webhooks.models import Endpoint, Event
        from webhooks.scopes import SCOPES

        scopes.register(*SCOPES)
        catalog_files.load_all()

        audit.file_under(Endpoint, "application")
        audit.file_under(self.get_model("Delivery"), "endpoint.application")
        audit.value_labels.update(
            auth=_("OAuth2 login"),
            ca_certificate=_("own root certificates"),
            client_certificate=_("client certificate"),
            credentials=_("credentials in use"),
            disabled_by=_("disabled"),
            endpoint=_("endpoint"),
            event=_("event"),
            events=_("events"),
            headers=_("headers"),
            key_ids=_("keys that made or changed it"),
            origin=_("server"),
            previous_secret=_("old secret"),
            secret=_("secret"),
            since=_("since"),
        )

        applications.on_access_ended.append(key_dependence.disable_endpoints_of)
        access_history.sources.append(history.periods)
        withdrawals.connect()
        journal.keep(editing.DELETED, Endpoint.existing(), editing.delete_endpoint)
        journal.keep(consent.UNSUBSCRIBED, consent.requests_made(), consent.unsubscribe_again)
        journal.keep(erasure.ERASED, Event.objects.filter(subject__gt=""), erasure.erase_again)
        journal.keep(erasure.ERASED_IN_DATA, Event.objects.all(), erasure.erase_again)

        stalls.watch(queue_health.DELIVERIES)
        jobs.repeat(feed.assign_all_positions, minutes=1)
        jobs.repeat(health.review_failing_endpoints, minutes=1)
        jobs.repeat(blocked.tell_of_blocked_endpoints, minutes=10)
        jobs.repeat(recovery.continue_recoveries, minutes=1)
        jobs.repeat(retention.clean_up, minutes=10)
        jobs.repeat(late_fields.search_new_events, minutes=10)
