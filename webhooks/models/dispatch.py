"""What the workers keep for themselves."""

from django.db import models
from django.utils.translation import gettext_lazy as _

from tenants.db import clock
from tenants.isolation import TenantModel, city_field
from webhooks.models.endpoints import Endpoint

FAILING_UNWARNED = (models.Q(failing_since__isnull=False) | models.Q(gave_up=True)) & models.Q(warned_at=None)


class EndpointState(TenantModel):
    """What the send loop knows of an endpoint, kept apart so that it never waits for the admin or the API."""

    endpoint = models.OneToOneField(Endpoint, models.CASCADE, primary_key=True, related_name="state")
    next_due_at = models.DateTimeField(null=True, help_text="When it next has something to send, wake-ups aside")
    holder = models.CharField(max_length=32, blank=True)  # the send loop that has the lease, or had it last
    leased_until = models.DateTimeField(default=clock.now, help_text="Once past, when it was last served")

    # These are the scheduling policy's `Schedule`.
    prefetch = models.PositiveSmallIntegerField(default=16)
    concurrency = models.PositiveSmallIntegerField(default=1)
    one_at_a_time = models.BooleanField(default=False)
    not_before = models.DateTimeField(null=True)
    paced_until = models.DateTimeField(null=True)
    has_options = models.BooleanField(default=False, db_default=False)
    settled_through = models.BigIntegerField(default=0, db_default=0)
    blocker_id = models.UUIDField(null=True)

    last_success_at = models.DateTimeField(_("last success"), null=True)
    last_failure_at = models.DateTimeField(_("last failure"), null=True)
    failing_since = models.DateTimeField(_("failing since"), null=True)
    gave_up = models.BooleanField(default=False, help_text="A delivery used up its schedule since the last success")
    warned_at = models.DateTimeField(null=True)

    class Meta(TenantModel.Meta):
        indexes = [
            models.Index(fields=["next_due_at"], condition=models.Q(next_due_at__isnull=False), name="endpoints_due"),
            # For the recurring jobs. A healthy endpoint is in none of these, so recording a success stays as cheap.
            models.Index(
                fields=["failing_since"], condition=models.Q(failing_since__isnull=False), name="endpoints_failing"
            ),
            models.Index(fields=["endpoint"], condition=FAILING_UNWARNED, name="endpoints_unwarned"),
            models.Index(fields=["blocker_id"], condition=models.Q(blocker_id__isnull=False), name="endpoints_blocked"),
        ]


class Wakeup(TenantModel):
    """Says that an endpoint has a delivery which its `next_due_at` does not know of yet.

    A publisher that set `next_due_at` itself would lock that row until it commits, and hold up the send loop and
    every other publisher. Adding a row holds up nobody.
    """

    municipality = city_field(db_index=False, db_constraint=False)
    endpoint = models.ForeignKey(Endpoint, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    due_at = models.DateTimeField()
    delivery_id = models.UUIDField(null=True, help_text="Set if someone asked for this delivery by hand")

    class Meta(TenantModel.Meta):
        indexes = [models.Index(fields=["endpoint"], name="wakeups_by_endpoint")]


class HourlyStatistics(TenantModel):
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
        constraints = [models.UniqueConstraint(fields=["endpoint", "hour"], name="statistics_once_per_hour")]
        indexes = [
            models.Index(fields=["municipality", "hour"], name="statistics_by_city"),
            models.Index(fields=["hour"], name="statistics_by_age"),
        ]


class Heartbeat(models.Model):
    """A running `stadttor worker`."""

    name = models.CharField(primary_key=True, max_length=300)
    seen_at = models.DateTimeField()
