from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys.auth import rules, tokens
from apikeys.models import ApiKey
from tenants.isolation import TenantModel, Trigger, city_field


class OperatorKey(models.Model):
    class Scope(models.TextChoices):
        MANAGE = "manage", _("Manage all cities")
        PUBLISH = "publish", _("Publish events for all cities")

    triggers = (
        Trigger("DELETE", "A key is revoked, never deleted"),
        Trigger("UPDATE OF revoked_at", "A revocation is permanent", when="OLD.revoked_at IS NOT NULL"),
    )

    id = models.CharField(_("key id"), primary_key=True, max_length=16, default=tokens.new_key_id, editable=False)
    name = models.CharField(_("name"), max_length=200)
    prefix = models.CharField(max_length=16, editable=False)
    digest = models.CharField(max_length=64, editable=False)
    scopes = models.JSONField(_("scopes"))
    expires_at = models.DateTimeField(_("valid until"), null=True, blank=True)
    last_used_at = models.DateTimeField(_("last used"), null=True, blank=True, editable=False)
    created_at = models.DateTimeField(_("issued"), default=timezone.now, editable=False)
    created_by = models.TextField(_("issued by"), blank=True, editable=False)
    revoked_at = models.DateTimeField(_("revoked"), null=True, blank=True, editable=False)
    revoked_by = models.TextField(_("revoked by"), blank=True, editable=False)
    revocation_reason = models.CharField(_("reason"), max_length=500, blank=True)

    class Meta:
        verbose_name = _("operator key")
        verbose_name_plural = _("operator keys")

    def __str__(self) -> str:
        """All of the key but its secret."""
        return f"{self.prefix}_op_{self.id}"

    @property
    def status(self) -> ApiKey.Status:
        if rules.key_is_valid(self.revoked_at, self.expires_at, timezone.now()):
            return ApiKey.Status.ACTIVE
        return ApiKey.Status.REVOKED if self.revoked_at else ApiKey.Status.EXPIRED


class OperatorRequest(models.Model):
    """What `IdempotentRequest` is to a city's key, for a POST that may concern many cities."""

    key = models.CharField(max_length=64, unique=True)
    fingerprint = models.CharField(max_length=64)
    result_ids = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)


class OperatorRequestInCity(TenantModel):
    """The same for a POST below `cities/{slug}/`. It names the city's rows, so it goes when the city is deleted."""

    is_exported = False

    municipality = city_field(db_index=False)
    key = models.CharField(max_length=64)
    fingerprint = models.CharField(max_length=64)
    result_ids = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta(TenantModel.Meta):
        constraints = [models.UniqueConstraint(fields=["municipality", "key"], name="one_operator_request_per_key")]
