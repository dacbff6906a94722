"""What the product keeps for its own work: the audit log, check values, sent forms and counters."""

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils.timezone import now
from django.utils.translation import gettext_lazy as _

from tenants.encryption import EncryptedTextField
from tenants.ids import new_id
from tenants.isolation import TenantModel, Trigger, city_field


class AuditEntry(TenantModel):
    class Channel(models.TextChoices):
        ADMIN = "admin", _("Admin")
        API = "api", _("API")
        COMMAND = "command", _("Command")
        SYSTEM = "system", _("Automatic")

    triggers = tuple(Trigger(operation, "The audit log is append-only") for operation in ("UPDATE", "DELETE"))

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    municipality = city_field(db_index=False)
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
        ]
        verbose_name = _("audit entry")
        verbose_name_plural = _("audit log")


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
