"""What the workers keep for themselves."""

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from tenants.isolation import TenantModel, city_field
from webhooks.models.endpoints import Endpoint


class Lane(TenantModel):
    """What the dispatcher knows of an endpoint, kept apart so that it never waits for the admin or the API."""

    endpoint = models.OneToOneField(Endpoint, models.CASCADE, primary_key=True, related_name="lane")
    holder = models.CharField(max_length=32, blank=True)  # the drain that has the lease, or had it last
    leased_until = models.DateTimeField(default=timezone.now, help_text="Once past, when it was last served")
    batch_size = models.PositiveSmallIntegerField(default=32)
    pace = models.PositiveSmallIntegerField(default=1, help_text="Senders to start for a batch")
    narrowed = models.BooleanField(default=False, help_text="One request at a time")
    last_success_at = models.DateTimeField(_("last success"), null=True)
    last_failure_at = models.DateTimeField(_("last failure"), null=True)
    failing_since = models.DateTimeField(_("failing since"), null=True)
    gave_up = models.BooleanField(default=False, help_text="A delivery used up its schedule since the last success")
    warned_at = models.DateTimeField(null=True)


class Tally(TenantModel):
    """Attempts per endpoint and hour, so that charts and metrics never count deliveries."""

    municipality = city_field(db_index=False)
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="+", db_index=False)
    hour = models.DateTimeField()
    succeeded = models.BigIntegerField(default=0)
    retried = models.BigIntegerField(default=0, help_text="Failed, with another attempt to come")
    failed = models.BigIntegerField(default=0, help_text="Failed for the last time")
    duration_ms = models.BigIntegerField(default=0, help_text="Sum over the attempts")
    delay_ms = models.BigIntegerField(default=0, help_text="Sum of the times from being due to being started")

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["endpoint", "hour"], name="one_tally_per_hour")]
        indexes = [models.Index(fields=["municipality", "hour"], name="tallies_by_city")]


class Heartbeat(models.Model):
    """A running `stadttor worker`."""

    name = models.CharField(primary_key=True, max_length=300)
    seen_at = models.DateTimeField()
