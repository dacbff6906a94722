"""One event on its way to one endpoint."""

from datetime import datetime
from typing import NotRequired, TypedDict

from django.db import models
from django.utils.translation import gettext_lazy as _

from tenants.encryption import PartlyEncryptedListField
from tenants.ids import new_id, public_id, time_of
from tenants.isolation import TenantModel, city_field
from webhooks.models.endpoints import Endpoint
from webhooks.models.events import Event

DELIVERY_PREFIX = "dlv"


# With OR and not IN, because only then does SQLite see that a query with parameters may use the partial index.
MISSED = (models.Q(status="failed") | models.Q(status="held")) & models.Q(resolution="")
"""A missed event has not arrived, is not sent unless someone asks, and nobody has dealt with it."""


class Attempt(TypedDict):
    started_at: str
    duration_ms: int
    response_status: int | None
    response_excerpt: str | None
    error: str | None
    # Version 1.0.0 recorded neither of these.
    revision: NotRequired[int]
    """The number of the endpoint's `Revision` with which the request was made."""
    with_personal: NotRequired[bool]
    batch_size: NotRequired[int]
    """How many events the request held, if the endpoint takes batches."""
    batch_id: NotRequired[str]
    """The `webhook-id` of such a request."""
    city: NotRequired[str]
    """The city's slug at the time, if a template made the body."""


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

    class Resolution(models.TextChoices):
        """Why the delivery is no missed event, even if it fails or is held."""

        RESENT = "resent", _("Sent again")  # a newer delivery of the event to this endpoint counts in its place
        DISMISSED = "dismissed", _("Dismissed")
        TEST = "test", _("Test")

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
    next_attempt_at = models.DateTimeField(
        _("next attempt"), null=True, blank=True, help_text="Set exactly while it is pending"
    )
    failures = models.PositiveSmallIntegerField(default=0, help_text="How far along its schedule it is")
    attempts = PartlyEncryptedListField(  # an answer may repeat a token from the request
        _("attempts"),
        encrypted_key="response_excerpt",
        default=list,
        blank=True,
        help_text="A list of `Attempt`, oldest first",
    )
    probe = models.CharField(max_length=20, choices=Probe, blank=True, help_text="Set for a receiver check")
    resolution = models.CharField(max_length=10, choices=Resolution, blank=True, default="", db_default="")
    out_of_turn = models.BooleanField(
        default=False, db_default=False, help_text="A test or a resend, which passes an ordered endpoint's line"
    )

    class Meta(TenantModel.Meta):
        indexes = [
            models.Index(
                # Row-level security asks for the city, so with it the backlog can be counted from this index alone.
                fields=["endpoint", "next_attempt_at", "id", "municipality"],
                condition=models.Q(next_attempt_at__isnull=False),
                name="deliveries_due",
            ),
            models.Index(
                fields=["endpoint", "next_attempt_at"],
                condition=models.Q(next_attempt_at__isnull=False, out_of_turn=True),
                name="deliveries_out_of_turn",
            ),
            models.Index(fields=["event"], name="deliveries_by_event"),
            models.Index(fields=["endpoint", "id"], name="deliveries_by_endpoint"),
            models.Index(fields=["municipality", "id"], name="deliveries_by_city"),
            models.Index(fields=["endpoint", "status", "id"], name="deliveries_by_endpoint_status"),
            models.Index(fields=["municipality", "status", "id"], name="deliveries_by_city_status"),
            models.Index(fields=["endpoint", "id"], condition=MISSED, name="deliveries_missed"),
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

    @property
    def is_missed(self) -> bool:
        """`MISSED`, for a row in hand."""
        return self.status in (self.Status.FAILED, self.Status.HELD) and not self.resolution

    @property
    def is_in_line(self) -> bool:
        """Whether the later deliveries wait for it, if its endpoint is ordered."""
        return not self.out_of_turn and (self.status == self.Status.PENDING or self.is_missed)


class Recovery(TenantModel):
    """Sending or dismissing an endpoint's missed events, while it is still working its way through them."""

    endpoint = models.OneToOneField(Endpoint, models.CASCADE, primary_key=True, related_name="+")
    after_id = models.UUIDField()
    before_id = models.UUIDField()
    dismisses = models.BooleanField(default=False)
