from datetime import datetime
from typing import TypedDict

import msgspec
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys.models import MODES, Application
from tenants.encryption import EncryptedTextField
from tenants.ids import new_id, public_id, time_of
from tenants.isolation import TenantModel, city_field
from tenants.times import rfc3339
from webhooks import addresses
from webhooks.profiles import DEFAULT_PROFILE, Message, profile_choices

ENDPOINT_PREFIX, EVENT_PREFIX, DELIVERY_PREFIX = "we", "evt", "dlv"


class Endpoint(TenantModel):
    class DisabledBy(models.TextChoices):
        REQUEST = "request", _("Disabled on request")
        FAILURES = "failures", _("Disabled after five days without success")

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    application = models.ForeignKey(
        Application, models.PROTECT, null=True, blank=True, related_name="endpoints", verbose_name=_("application")
    )
    livemode = models.BooleanField(_("mode"), choices=MODES, default=True)
    url = models.CharField(_("URL"), max_length=addresses.MAX_URL_LENGTH)
    description = models.CharField(_("description"), max_length=500, blank=True)
    events = models.JSONField(_("events"), default=list)
    scopes = models.JSONField(_("scopes"), default=list, blank=True, help_text=_("The most that it may receive."))
    profile = models.CharField(_("profile"), max_length=20, choices=profile_choices, default=DEFAULT_PROFILE)
    headers_json = EncryptedTextField(blank=True, editable=False)
    secret = EncryptedTextField(blank=True, editable=False)
    previous_secret = EncryptedTextField(blank=True, editable=False)
    previous_secret_expires_at = models.DateTimeField(_("old secret valid until"), null=True, blank=True)
    disabled_by = models.CharField(max_length=10, choices=DisabledBy, blank=True)
    key_ids = models.JSONField(default=list, blank=True, help_text="The keys that made or changed it")
    check_ids = models.JSONField(default=list, blank=True, help_text="The deliveries of the latest receiver check")
    created_at = models.DateTimeField(_("created"), default=timezone.now, editable=False)
    deleted_at = models.DateTimeField(null=True, blank=True, editable=False)

    revealed_secret: str | None = None
    """Set only on the object that creating or rotating returns."""

    class Meta(TenantModel.Meta):
        verbose_name = _("webhook endpoint")
        verbose_name_plural = _("webhook endpoints")

    def __str__(self) -> str:
        return self.description or self.origin

    @classmethod
    def existing(cls) -> models.QuerySet["Endpoint"]:
        """A deleted endpoint's row stays until its deliveries are gone."""
        return cls.objects.filter(deleted_at=None)

    @property
    def public_id(self) -> str:
        return public_id(ENDPOINT_PREFIX, self.id)

    @property
    def origin(self) -> str:
        """The URL without path and query, in which many receivers keep a token. Fit for mail and the audit log."""
        scheme, host, port, _path = addresses.parse(self.url)
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}".removesuffix(":443")

    @property
    def headers(self) -> dict[str, str]:
        return msgspec.json.decode(self.headers_json or "{}", type=dict[str, str])

    @property
    def overlap_ends_at(self) -> datetime | None:
        ends = self.previous_secret_expires_at
        return ends if ends and ends > timezone.now() else None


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


class Event(TenantModel):
    NOT_IN_FEED = 0

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    municipality = city_field(db_index=False)
    type = models.CharField(_("event type"), max_length=100)
    livemode = models.BooleanField(_("mode"), choices=MODES)
    created_at = models.DateTimeField(_("time"), default=timezone.now)
    data = models.TextField(help_text="JSON text without the personal fields")
    personal = EncryptedTextField(blank=True, help_text="JSON text of the personal fields")
    subject = models.CharField(max_length=255, blank=True, help_text="Whose personal fields these are")
    publisher = models.ForeignKey(
        Application, models.PROTECT, null=True, related_name="+", db_index=False, verbose_name=_("published by")
    )
    publisher_key = models.CharField(max_length=16, blank=True)
    external_id = models.CharField(max_length=255, blank=True)
    repeat_key = models.CharField(max_length=64, blank=True, help_text="What makes another event a repeat of this")
    position = models.BigIntegerField(null=True, help_text="Its place in the feed, given after its commit")

    class Meta(TenantModel.Meta):
        constraints = [
            models.UniqueConstraint(fields=["repeat_key"], condition=models.Q(repeat_key__gt=""), name="event_once")
        ]
        indexes = [
            models.Index(fields=["municipality", "id"], condition=models.Q(position=None), name="events_to_place"),
            models.Index(
                fields=["municipality", "livemode", "type", "position"],
                condition=models.Q(position__isnull=False),
                name="feed",
            ),
            models.Index(fields=["subject"], condition=models.Q(subject__gt=""), name="events_by_subject"),
        ]
        verbose_name = _("event")
        verbose_name_plural = _("events")

    def __str__(self) -> str:
        return f"{self.type} {self.public_id}"

    @property
    def public_id(self) -> str:
        return public_id(EVENT_PREFIX, self.id)

    def message(self, *, with_personal: bool) -> Message:
        data = join_fields(self.data, self.personal) if with_personal else self.data
        return Message(self.public_id, self.type, self.livemode, rfc3339(self.created_at), self.municipality_id, data)


def join_fields(data: str, personal: str) -> str:
    """Join two JSON objects as text, so that nothing is serialised a second time."""
    if not personal:
        return data
    return personal if data == "{}" else f"{data[:-1]},{personal[1:]}"


class Attempt(TypedDict):
    started_at: str
    duration_ms: int
    response_status: int | None
    response_excerpt: str | None
    error: str | None


class Delivery(TenantModel):
    class Status(models.TextChoices):
        PENDING = "pending", _("Pending")
        SUCCEEDED = "succeeded", _("Delivered")
        FAILED = "failed", _("Failed")
        HELD = "held", _("Held")
        CANCELLED = "cancelled", _("Cancelled")

    class Probe(models.TextChoices):
        VALID = "valid", _("Correctly signed")
        WRONG_SIGNATURE = "wrong_signature", _("Wrongly signed")
        STALE = "stale", _("Signed an hour ago")

    # The busiest table. Its same-city guards already check all three references, so Django's own are left out.
    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    municipality = city_field(db_index=False, db_constraint=False)
    endpoint = models.ForeignKey(
        Endpoint,
        models.DO_NOTHING,
        related_name="deliveries",
        db_index=False,
        db_constraint=False,
        verbose_name=_("endpoint"),
    )
    event = models.ForeignKey(
        Event,
        models.DO_NOTHING,
        related_name="deliveries",
        db_index=False,
        db_constraint=False,
        verbose_name=_("event"),
    )
    status = models.CharField(_("status"), max_length=10, choices=Status)
    next_attempt_at = models.DateTimeField(_("next attempt"), null=True, help_text="Set exactly while it is pending")
    failures = models.PositiveSmallIntegerField(default=0, help_text="How far along its schedule it is")
    attempts = models.JSONField(_("attempts"), default=list, help_text="A list of `Attempt`, oldest first")
    probe = models.CharField(max_length=20, choices=Probe, blank=True, help_text="Set for a receiver check")

    class Meta(TenantModel.Meta):
        indexes = [
            models.Index(
                fields=["endpoint", "next_attempt_at", "id"],
                condition=models.Q(next_attempt_at__isnull=False),
                name="deliveries_due",
            ),
            models.Index(fields=["event"], name="deliveries_by_event"),
            models.Index(fields=["endpoint", "id"], name="deliveries_by_endpoint"),
            models.Index(fields=["municipality", "id"], name="deliveries_by_city"),
            models.Index(fields=["endpoint", "status", "id"], name="deliveries_by_endpoint_status"),
            models.Index(fields=["municipality", "status", "id"], name="deliveries_by_city_status"),
        ]
        verbose_name = _("delivery")
        verbose_name_plural = _("deliveries")

    def __str__(self) -> str:
        return self.public_id

    @property
    def public_id(self) -> str:
        return public_id(DELIVERY_PREFIX, self.id)

    @property
    def created_at(self) -> datetime:
        return time_of(self.id)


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


class Recovery(TenantModel):
    """A `recover` that is still working its way through an endpoint's deliveries."""

    endpoint = models.OneToOneField(Endpoint, models.CASCADE, primary_key=True, related_name="+")
    after_id = models.UUIDField()
    before_id = models.UUIDField()


class Feed(TenantModel):
    last_position = models.BigIntegerField(default=0)
    expired_through = models.BigIntegerField(default=0)

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality"], name="one_feed_per_city")]


class LiveUpdate(TenantModel):
    """The latest live-only event about one object."""

    livemode = models.BooleanField(choices=MODES)
    type = models.CharField(max_length=100)
    object_id = models.CharField(max_length=255)
    data = models.TextField()
    updated_at = models.DateTimeField()

    class Meta(TenantModel.Meta):
        constraints = [
            models.UniqueConstraint(
                fields=["municipality", "livemode", "type", "object_id"], name="one_update_per_object"
            )
        ]
        indexes = [models.Index(fields=["municipality", "updated_at"], name="live_updates_by_time")]


class Heartbeat(models.Model):
    """A running `stadttor worker`."""

    name = models.CharField(primary_key=True, max_length=300)
    seen_at = models.DateTimeField()
