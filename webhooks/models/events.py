"""What was published."""

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys.models import MODES, Application
from tenants.encryption import EncryptedTextField
from tenants.ids import new_id, public_id
from tenants.isolation import TenantModel, city_field
from tenants.times import rfc3339
from webhooks.destinations.interface import Message
from webhooks.events.fields import without_personal

EVENT_PREFIX = "evt"


class Event(TenantModel):
    personal_fields = ("personal",)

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
    stored_at = models.DateTimeField(
        db_default=Now(), editable=False, help_text="By the database's clock, which all publishers share"
    )
    position = models.BigIntegerField(null=True, help_text="Its position in the feed, assigned after its commit")

    class Meta(TenantModel.Meta):
        constraints = [
            models.UniqueConstraint(fields=["repeat_key"], condition=models.Q(repeat_key__gt=""), name="event_once")
        ]
        indexes = [
            models.Index(
                fields=["municipality", "stored_at", "id"], condition=models.Q(position=None), name="events_to_place"
            ),
            # For ordered endpoints. All events have data; the condition keeps queries for one type from this index.
            models.Index(
                fields=["municipality", "position"],
                condition=models.Q(position__isnull=False, data__gt=""),
                name="events_in_order",
            ),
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
        data = join_fields(self.data, self.personal) if with_personal else without_personal(self.type, self.data)
        return Message(self.public_id, self.type, self.livemode, rfc3339(self.created_at), self.municipality_id, data)


def join_fields(data: str, personal: str) -> str:
    """Join two JSON objects as text, so that nothing is serialised a second time."""
    if not personal:
        return data
    return personal if data == "{}" else f"{data[:-1]},{personal[1:]}"


class Feed(TenantModel):
    last_position = models.BigIntegerField(default=0)
    expired_through = models.BigIntegerField(default=0)
    searched_through = models.BigIntegerField(db_default=0, help_text="Up to here, no `data` has a personal field")
    searched_for = models.CharField(max_length=64, db_default="", help_text="A digest of which fields those were")

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality"], name="one_feed_per_city")]


class Reading(TenantModel):
    """The latest event of one type about one object, for the types that the dashboard shows and those that end them."""

    livemode = models.BooleanField(choices=MODES)
    type = models.CharField(max_length=100)
    object_id = models.CharField(max_length=255)
    data = models.TextField(help_text="Empty for an event that ends the readings")
    occurred_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField()

    class Meta(TenantModel.Meta):
        db_table = "webhooks_liveupdate"
        constraints = [
            models.UniqueConstraint(
                fields=["municipality", "livemode", "type", "object_id"], name="one_update_per_object"
            )
        ]
        indexes = [models.Index(fields=["municipality", "updated_at"], name="live_updates_by_time")]
