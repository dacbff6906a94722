"""What the product keeps for its own work: the audit log, check values, sent forms and counters."""

from typing import ClassVar

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from tenants.encryption import EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel, Trigger, city_field

_APPEND_ONLY = "The audit log is append-only"
_RECORDED_COLUMNS = (
    'id, created_at, channel, actor, action, object_type, object_id, object_name, owner_id, "before", "after"'
)


class InAuditFeed(models.Model):
    """Puts a table into `tenants.audit_feed`. It needs `municipality`, ids from `new_id`, and `feed_indexes`."""

    local_fields: ClassVar[tuple[str, ...]] = ("position",)

    position = models.BigIntegerField(null=True, editable=False, help_text="Assigned after its commit")

    class Meta:
        abstract = True

    def as_audit_entry(self) -> "AuditEntry":
        """How the feed shows the row, with the same id, city and position. It is not saved."""
        raise NotImplementedError


def feed_indexes(name: str) -> list[models.Index]:
    return [
        models.Index(fields=["id"], condition=models.Q(position=None), name=f"{name}_without_position"),
        models.Index(fields=["position"], condition=models.Q(position__isnull=False), name=f"{name}_by_position"),
    ]


class AuditEntry(InAuditFeed, TenantModel):
    """One without a city is about the installation, and for operators only."""

    class Channel(models.TextChoices):
        ADMIN = "admin", _("Admin")
        API = "api", _("API")
        COMMAND = "command", _("Command")
        SYSTEM = "system", _("Automatic")

    triggers = (
        Trigger("DELETE", _APPEND_ONLY),
        Trigger(f"UPDATE OF {_RECORDED_COLUMNS}", _APPEND_ONLY),
        Trigger("UPDATE OF position", _APPEND_ONLY, when="OLD.position IS NOT NULL"),
    )

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    municipality = city_field(db_index=False, null=True)
    created_at = models.DateTimeField(_("time"), default=now)
    channel = models.CharField(_("via"), max_length=10, choices=Channel)
    actor = models.TextField(_("who"))
    action = models.CharField(_("what"), max_length=100)
    object_type = models.CharField(max_length=100)
    object_id = models.CharField(max_length=255)
    object_name = models.TextField(_("object"))
    owner_id = models.UUIDField(null=True, help_text="The row whose history gathers its own entries and its parts'")
    before = models.JSONField(_("before"), default=dict, encoder=DjangoJSONEncoder)
    after = models.JSONField(_("after"), default=dict, encoder=DjangoJSONEncoder)

    class Meta(TenantModel.Meta):
        indexes = [
            models.Index(fields=["municipality", "id"], name="audit_by_city"),
            models.Index(fields=["municipality", "object_id", "id"], name="audit_by_object"),
            models.Index(fields=["municipality", "action", "id"], name="audit_by_action"),
            models.Index(
                fields=["municipality", "owner_id", "id"],
                condition=models.Q(owner_id__isnull=False),
                name="audit_by_owner",
            ),
            *feed_indexes("audit"),
        ]
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")

    def as_audit_entry(self) -> "AuditEntry":
        return self


class AuditFeed(models.Model):
    """One row, whose lock is held while positions are assigned."""

    last_position = models.BigIntegerField(default=0)


class Installation(models.Model):
    """Check values, by which a process learns whether it holds this database's secrets. A row per key in use."""

    secret_key_check = models.CharField(max_length=64)
    encryption_check = EncryptedTextField()


class Submission(models.Model):
    """That a form was sent, or that a form is changing some row right now. Holds nothing of what the form said."""

    digest = models.CharField(primary_key=True, max_length=64)
    created_at = models.DateTimeField(default=now)
    is_running = models.BooleanField(default=False)
    answer = models.TextField(default="", help_text="Encrypted with a key that only the sent form gives")


class Subtotal(models.Model):
    """One process's share of a counter. `tenants.totals` adds to them and reads them."""

    name = models.CharField(max_length=100)
    source = models.CharField(max_length=32)
    amount = models.BigIntegerField()
    changed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["name", "source"], name="one_subtotal_per_source")]


class PastTotals(models.Model):
    """Where all counters stood at one moment, so that `tenants.totals` can tell how far they have risen since."""

    noted_at = models.DateTimeField()
    amounts = models.JSONField()
